#include "support/host.h"

#include "base/buf.h"
#include "base/slabs.h"

typedef struct {
    unsigned char *bytes;
    size_t size;
} block;

static size_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*seed >> 33);
}

static void keeps_each_blocks_bytes_through_any_resizing(void **state) {
    (void)state;
    static block blocks[20000];
    hippo_slabs slabs;
    hippo_slabs_init(&slabs);
    uint64_t seed = 1;
    for (int step = 0; step < 200000; step++) {
        size_t at = next_random(&seed) % HIPPO_COUNT(blocks);
        size_t size = next_random(&seed) % 4 ? next_random(&seed) % (HIPPO_SLAB_MAX_BLOCK + 100) : 0;
        block *b = &blocks[at];
        b->bytes = hippo_slabs_resize(&slabs, b->bytes, b->size, size);
        assert_true(!b->bytes == !size && (uintptr_t)b->bytes % HIPPO_SLAB_STEP == 0);
        size_t changed = 0;
        for (size_t i = 0; i < size; i++) {
            changed += i < b->size && b->bytes[i] != (unsigned char)(at + i);
            b->bytes[i] = (unsigned char)(at + i);
        }
        assert_int_equal(changed, 0);
        b->size = size;
        if (step % 1000 == 0) hippo_slabs_trim(&slabs);
    }
    for (size_t i = 0; i < HIPPO_COUNT(blocks); i++) hippo_slabs_resize(&slabs, blocks[i].bytes, blocks[i].size, 0);
    for (size_t i = 0; i < HIPPO_COUNT(slabs.with_room); i++) assert_true(hippo_list_empty(&slabs.with_room[i]));
    hippo_slabs_destroy(&slabs);
}

static void reuses_empty_slabs_for_other_sizes_and_gives_the_rest_back(void **state) {
    (void)state;
    enum { BYTES = 8 << 20, SMALL = 128, LARGE = 256 };
    static void *blocks[BYTES / SMALL];
    hippo_slabs slabs;
    hippo_slabs_init(&slabs);
    for (size_t i = 0; i < BYTES / SMALL; i++) blocks[i] = hippo_slabs_resize(&slabs, NULL, 0, SMALL);
    assert_ptr_equal((char *)blocks[0] + SMALL, blocks[1]);
    for (size_t i = 0; i < BYTES / SMALL; i++) hippo_slabs_resize(&slabs, blocks[i], SMALL, 0);
    size_t emptied = slabs.empty_count;

    for (size_t i = 0; i < BYTES / LARGE; i++) blocks[i] = hippo_slabs_resize(&slabs, NULL, 0, LARGE);
    assert_true(emptied > 0 && slabs.empty_count == 0);
    for (size_t i = 0; i < BYTES / LARGE; i++) hippo_slabs_resize(&slabs, blocks[i], LARGE, 0);

    int calls = 1;
    while (hippo_slabs_trim(&slabs)) calls++;
    assert_true(calls > 1 && slabs.empty_count <= emptied / 4);
    hippo_slabs_destroy(&slabs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_each_blocks_bytes_through_any_resizing),
        cmocka_unit_test(reuses_empty_slabs_for_other_sizes_and_gives_the_rest_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
