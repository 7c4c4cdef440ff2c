/* The public calls by which a host adds its own tools, hooks and models. */
#include "base/json.h"
#include "engine/api.h"
#include "engine/host_function.h"
#include "engine/options.h"

#define FUNCTION_OF(options, of_kind)                                                                                  \
    ((hippo_host_function){.kind = (of_kind),                                                                          \
                           .name = (char *)(options).name,                                                             \
                           .run = (options).run,                                                                       \
                           .on_cancel = (options).on_cancel,                                                           \
                           .destroy = (options).destroy,                                                               \
                           .userdata = (options).userdata})

static hippo_status add(hippo_engine *engine, hippo_agent *agent, hippo_host_function wanted,
                        hippo_object *definition) {
    hippo_list *list = agent ? &agent->functions : &engine->models;
    if (engine->closing || (agent && agent->closing) || !wanted.name || !wanted.run) {
        return hippo_fail(&engine->error, HIPPO_MISUSE, "the call needs an open %s, `name` and `run`",
                          agent ? "agent" : "engine");
    }
    if (hippo_host_function_find(list, wanted.kind, wanted.name, 0)) {
        return hippo_fail(&engine->error, HIPPO_CONFLICT, "a %s named \"%s\" has been added already", wanted.kind,
                          wanted.name);
    }
    hippo_object_text(definition, "name", wanted.name);
    if (hippo_object_end(definition) != HIPPO_OK) return engine->error.status;
    wanted.definition = definition->json;
    hippo_host_function *function = hippo_host_function_add(engine, list, &wanted);
    if (!function) return hippo_fail_no_memory(&engine->error);
    definition->json = (hippo_buf){0};
    hippo_status status = agent ? hippo_host_function_announce(agent, "add", function, &engine->error) : HIPPO_OK;
    if (status == HIPPO_OK) return HIPPO_OK;
    function->destroy = NULL; /* the caller runs it */
    hippo_host_function_remove(function);
    return status;
}

/* Adds the function unless `status` is a failure already. Frees the definition, and after a failure the host's data. */
static hippo_status finish_adding(hippo_status status, hippo_engine *engine, hippo_agent *agent,
                                  hippo_host_function wanted, hippo_object *definition) {
    if (status == HIPPO_OK) status = engine ? add(engine, agent, wanted, definition) : HIPPO_MISUSE;
    hippo_buf_free(&definition->json);
    if (status != HIPPO_OK && wanted.destroy) wanted.destroy(wanted.userdata);
    return status;
}

hippo_status hippo_agent_add_tool(hippo_agent *agent, const hippo_tool_options *given) {
    hippo_tool_options options;
    hippo_status status = hippo_api_read(agent, &options, sizeof options, given);
    hippo_object definition = hippo_object_begin(hippo_api_error(agent));
    hippo_object_json(&definition, NULL, options.options_json, "options_json");
    hippo_object_text(&definition, "description", options.description);
    hippo_object_json(&definition, "parameters", options.parameters_json, "parameters_json");
    return finish_adding(status, agent ? agent->engine : NULL, agent, FUNCTION_OF(options, "tool"), &definition);
}

hippo_status hippo_agent_add_hook(hippo_agent *agent, const hippo_hook_options *given) {
    hippo_hook_options options;
    hippo_status status = hippo_api_read(agent, &options, sizeof options, given);
    hippo_object definition = hippo_object_begin(hippo_api_error(agent));
    hippo_object_json(&definition, NULL, options.options_json, "options_json");
    hippo_object_text(&definition, "on", options.on);
    return finish_adding(status, agent ? agent->engine : NULL, agent, FUNCTION_OF(options, "hook"), &definition);
}

hippo_status hippo_engine_add_model(hippo_engine *engine, const hippo_model_options *given) {
    hippo_model_options options;
    hippo_error *error = engine ? &engine->error : NULL;
    hippo_status status = hippo_options_read(&options, sizeof options, given, error);
    if (status == HIPPO_OK) status = hippo_engine_check(engine);
    if (status == HIPPO_OK && options.name &&
        (!*options.name || strpbrk(options.name, " \t\r\n") || options.context_tokens < 0)) {
        status =
            hippo_fail(error, HIPPO_INVALID, "a model needs a name without spaces, and a context that is not negative");
    }
    hippo_object definition = hippo_object_begin(error);
    hippo_object_bool(&definition, "embeds", options.embeds);
    if (options.context_tokens) hippo_buf_printf(&definition.json, ",\"context\":%d", options.context_tokens);
    return finish_adding(status, engine, NULL, FUNCTION_OF(options, "model"), &definition);
}

hippo_status hippo_agent_remove_tool(hippo_agent *agent, const char *name) {
    if (!agent || hippo_engine_check(agent->engine) != HIPPO_OK) return HIPPO_MISUSE;
    if (!name) return hippo_api_misuse(agent, "a name");
    hippo_host_function *tool = hippo_host_function_find(&agent->functions, "tool", name, 0);
    hippo_error *error = &agent->engine->error;
    if (!tool) return hippo_fail(error, HIPPO_NOT_FOUND, "hippo_agent_add_tool() has added no tool named \"%s\"", name);
    hippo_status status = agent->closing ? HIPPO_OK : hippo_host_function_announce(agent, "remove", tool, error);
    if (status == HIPPO_OK) hippo_host_function_remove(tool);
    return status;
}
