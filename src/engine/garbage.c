#include "engine/garbage.h"

/* The pause is how far a heap may grow between two collections. A small state may double, as in plain Lua. A large one
 * is collected sooner, or garbage would be a third of what a crowd of turns takes. */
enum { MIN_PAUSE_PERCENT = 130, MAX_PAUSE_PERCENT = 200, GARBAGE_BYTES = 6 << 20 };
/* These limit the pause of an agent among others. A first turn loads code and builds indexes, which leaves five times
 * the garbage of a later one. When many agents do that at once, the process would keep the memory that it took. */
enum { WARM_UP_PAUSE_PERCENT = 110, COMPANY_PAUSE_PERCENT = 140 };
/* The collector's work for each word that is allocated. At Lua's default of 100, one large string sets off a whole
 * collection in one step. */
enum { STEP_MULTIPLIER = 20 };
/* An idle state is collected if it has grown by an eighth. */
enum { IDLE_MS = 250, WORTHWHILE_GROWTH = 8 };

void hippo_garbage_configure(hippo_vm *vm) {
    vm->max_pause_percent = MAX_PAUSE_PERCENT;
    lua_gc(vm->L, LUA_GCINC, MAX_PAUSE_PERCENT, STEP_MULTIPLIER, 0);
}

void hippo_garbage_pace(hippo_vm *vm) {
    if (!vm->quota) return;
    size_t percent = 100 + GARBAGE_BYTES / (vm->quota->used_bytes / 100 + 1);
    if (percent < MIN_PAUSE_PERCENT) percent = MIN_PAUSE_PERCENT;
    lua_gc(vm->L, LUA_GCSETPAUSE, percent < (size_t)vm->max_pause_percent ? (int)percent : vm->max_pause_percent);
}

static int l_step(lua_State *L) {
    hippo_collector *collector = lua_touserdata(L, 1);
    int held_kib = lua_gc(L, LUA_GCCOUNT);
    if (held_kib - collector->kept_kib < collector->kept_kib / WORTHWHILE_GROWTH) {
        if (held_kib < collector->kept_kib) collector->kept_kib = held_kib;
    } else if (lua_gc(L, LUA_GCSTEP, 0)) {
        collector->kept_kib = lua_gc(L, LUA_GCCOUNT);
        hippo_engine_trim(collector->vm->engine);
    } else {
        hippo_defer(hippo_loop_of(L), &collector->step);
    }
    return 0;
}

static void on_step(hippo_work *work) {
    hippo_collector *collector = HIPPO_CONTAINER(work, hippo_collector, step);
    hippo_vm_call(collector->vm, l_step, collector, NULL);
}

static void on_idle(void *data) {
    hippo_collector *collector = data;
    hippo_defer(&collector->vm->engine->loop, &collector->step);
}

void hippo_collector_start(hippo_collector *collector, lua_State *L, bool has_company) {
    collector->vm = hippo_vm_of(L);
    collector->step.run = on_step;
    collector->idle_timer = hippo_timer_new(hippo_loop_of(L), on_idle, collector);
    if (!collector->idle_timer) luaL_error(L, "not enough memory");
    hippo_timer_let_loop_end(collector->idle_timer);
    /* A lone agent starts sooner without these, and nobody else could use the memory. */
    if (!has_company) return;
    collector->is_warming_up = true;
    collector->vm->max_pause_percent = WARM_UP_PAUSE_PERCENT;
    hippo_garbage_pace(collector->vm);
    lua_gc(L, LUA_GCCOLLECT);
    collector->kept_kib = lua_gc(L, LUA_GCCOUNT);
}

void hippo_collector_warm(hippo_collector *collector) {
    if (collector->is_warming_up) collector->vm->max_pause_percent = COMPANY_PAUSE_PERCENT;
    collector->is_warming_up = false;
}

void hippo_collector_busy(hippo_collector *collector) {
    if (!collector->idle_timer) return;
    hippo_timer_stop(collector->idle_timer);
    hippo_defer_cancel(&collector->step);
}

void hippo_collector_idle(hippo_collector *collector) {
    if (collector->idle_timer) hippo_timer_start(collector->idle_timer, IDLE_MS);
}

void hippo_collector_stop(hippo_collector *collector) {
    hippo_defer_cancel(&collector->step);
    hippo_timer_free(collector->idle_timer);
    *collector = (hippo_collector){0};
}
