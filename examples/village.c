/* A game loop whose characters speak through libllama in the same process, with no network and no files.
 * usage: village MODEL.gguf [CHARACTERS]. scripts/check-village builds and runs it. */
#include <hippodb_agent.h>
#include <llama.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_CHARACTERS = 100, MAX_MESSAGES = 64, CONTEXT_TOKENS = 2048, BUDGET_US = 2000, FRAME_NS = 1000000000 / 60 };

/* One thread answers the calls in the order in which they came. A character has one call waiting at most. */
typedef struct {
    struct llama_model *model;
    struct llama_context *context;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    hippo_call *queue[MAX_CHARACTERS];
    size_t taken, added;
    bool closing;
} speaker;

/* Puts the ask into the model's own chat template. Returns the length, or -1 if it does not fit. */
static int write_prompt(const speaker *s, const char *ask, char *prompt, int size) {
    static char texts[CONTEXT_TOKENS * 4], roles[MAX_MESSAGES][16];
    struct llama_chat_message messages[MAX_MESSAGES] = {{"system", texts}};
    size_t count = 1 + hippo_get_count(ask, "/messages");
    size_t used = (size_t)hippo_get_text(ask, "/system", texts, sizeof texts) + 1;
    for (size_t i = 1; i < count; i++) {
        if (i == MAX_MESSAGES || used >= sizeof texts) return -1;
        char pointer[48];
        snprintf(pointer, sizeof pointer, "/messages/%zu", i - 1);
        const char *message = hippo_get_json(ask, pointer, NULL);
        hippo_get_text(message, "/role", roles[i], sizeof roles[i]);
        messages[i] = (struct llama_chat_message){roles[i], texts + used};
        used += (size_t)hippo_get_text(message, "/text", texts + used, sizeof texts - used) + 1;
    }
    int len = llama_chat_apply_template(llama_model_chat_template(s->model, NULL), messages, count, true, prompt, size);
    return used <= sizeof texts && len < size ? len : -1;
}

static void generate(const speaker *s, hippo_call *call) {
    static char prompt[CONTEXT_TOKENS * 5];
    static llama_token tokens[CONTEXT_TOKENS];
    const char *ask = hippo_call_arguments(call);
    const struct llama_vocab *vocabulary = llama_model_get_vocab(s->model);
    int most = (int)hippo_get_int(ask, "/max_tokens", 0), len = write_prompt(s, ask, prompt, sizeof prompt), said = 0;
    int count = len < 0 ? -1 : llama_tokenize(vocabulary, prompt, len, tokens, CONTEXT_TOKENS - most, true, true);
    if (count < 0) {
        hippo_model_fail(call, HIPPO_CONTEXT_WINDOW, "the prompt is too long");
        return;
    }
    llama_memory_clear(llama_get_memory(s->context), true);
    struct llama_sampler *sampler = llama_sampler_init_greedy();
    bool failed = false;
    for (int fresh = count; said < most && !hippo_call_is_cancelled(call); fresh = 1, said++) {
        failed = llama_decode(s->context, llama_batch_get_one(tokens, fresh)) != 0;
        if (failed) break;
        tokens[0] = llama_sampler_sample(sampler, s->context, -1);
        if (llama_vocab_is_eog(vocabulary, tokens[0])) break;
        char piece[256];
        int piece_len = llama_token_to_piece(vocabulary, tokens[0], piece, sizeof piece, 0, false);
        if (piece_len > 0) hippo_model_text(call, piece, (size_t)piece_len);
    }
    llama_sampler_free(sampler);
    hippo_model_usage(call, count, said);
    failed ? hippo_call_fail(call, "llama_decode failed") : hippo_call_finish(call, NULL, 0);
}

static void *speak(void *data) {
    speaker *s = data;
    for (;;) {
        pthread_mutex_lock(&s->lock);
        while (s->taken == s->added && !s->closing) pthread_cond_wait(&s->changed, &s->lock);
        hippo_call *call = s->taken < s->added ? s->queue[s->taken++ % MAX_CHARACTERS] : NULL;
        pthread_mutex_unlock(&s->lock);
        if (!call) return NULL;
        generate(s, call);
    }
}

static void on_ask(hippo_call *call, void *data) {
    speaker *s = data;
    pthread_mutex_lock(&s->lock);
    bool has_room = s->added - s->taken < MAX_CHARACTERS;
    if (has_room) s->queue[s->added++ % MAX_CHARACTERS] = call;
    pthread_cond_signal(&s->changed);
    pthread_mutex_unlock(&s->lock);
    if (!has_room) hippo_model_fail(call, HIPPO_OVERLOADED, "too many are waiting to speak");
}

static const char *const TRADES[] = {"baker", "smith", "fisher", "innkeeper", "miller", "shepherd"};
static int frame, failures;

static void on_done(const hippo_result *result, void *trade) {
    failures += result->status != HIPPO_OK || !result->text_len;
    printf("frame %4d, the %s: %s%s\n", frame, (const char *)trade, result->text, result->message);
}

/* A character could be a player's mod, so it is opened in a sandbox. */
static hippo_agent *greet_character(hippo_engine *engine, const char *trade) {
    char source[256];
    snprintf(source, sizeof source,
             "return hippo.agent{ name = '%s', builtins = {}, system_prompt = 'You are the village %s. Be brief.' }",
             trade, trade);
    hippo_agent_options options = {
        .size = sizeof options, .source = source, .settings_json = "{\"llm_max_output_tokens\":16}", .sandbox = true};
    hippo_turn_options turn = {.size = sizeof turn, .text = "Good morning! What is your work?"};
    hippo_agent *agent;
    if (hippo_agent_open(engine, &options, &agent) != HIPPO_OK ||
        hippo_turn_start(agent, &turn, &(hippo_callbacks){.on_done = on_done, .userdata = (void *)trade}) != HIPPO_OK) {
        fprintf(stderr, "village: %s\n", hippo_errmsg(engine));
        failures++;
    }
    return agent;
}

int main(int argc, char **argv) {
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 12;
    speaker s = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    llama_backend_init();
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = CONTEXT_TOKENS;
    params.n_threads = params.n_threads_batch = 1; /* the other cores are the game's */
    if (argc > 1) s.model = llama_model_load_from_file(argv[1], llama_model_default_params());
    if (s.model) s.context = llama_init_from_model(s.model, params);
    hippo_engine *engine;
    hippo_model_options model = {
        .size = sizeof model, .name = "llama", .context_tokens = CONTEXT_TOKENS, .run = on_ask, .userdata = &s};
    pthread_t thread;
    if (!s.context || count < 1 || count > MAX_CHARACTERS || hippo_engine_open(&engine) != HIPPO_OK ||
        hippo_engine_add_model(engine, &model) != HIPPO_OK || pthread_create(&thread, NULL, speak, &s) != 0) {
        fputs("usage: village MODEL.gguf [CHARACTERS, from 1 to 100]\n", stderr);
        return 1;
    }

    hippo_agent *characters[MAX_CHARACTERS];
    for (long i = 0; i < count; i++)
        characters[i] = greet_character(engine, TRADES[i % (long)(sizeof TRADES / sizeof *TRADES)]);
    for (; hippo_step_for(engine, BUDGET_US) > 0; frame++) {
        nanosleep(&(struct timespec){.tv_nsec = FRAME_NS}, NULL); /* here a game would update and draw */
    }

    for (long i = 0; i < count; i++) hippo_agent_close(characters[i]);
    hippo_engine_close(engine);
    pthread_mutex_lock(&s.lock);
    s.closing = true;
    pthread_cond_signal(&s.changed);
    pthread_mutex_unlock(&s.lock);
    pthread_join(thread, NULL);
    llama_free(s.context);
    llama_model_free(s.model);
    return failures > 0;
}
