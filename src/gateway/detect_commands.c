/* Passwords on command lines. A long option names its secret. What a short one means depends on the program. */
#include "gateway/scan.h"

enum { COMMAND_MAX = 400, OPTION_MAX = 40, ARGUMENT_MAX = 256 };

typedef enum {
    SPACED,   /* -p VALUE or -pVALUE */
    ATTACHED, /* -pVALUE only: after a space comes another argument */
    LOGIN     /* -u USER:VALUE, or USER%VALUE */
} option_form;

/* A program is known by the start of its name, so "mysql" covers mysqldump. */
static const struct {
    char letter, program[16];
    option_form form;
} short_options[] = {
    {'u', "curl", LOGIN},
    {'U', "curl", LOGIN},
    {'a', "http", LOGIN},
    {'U', "smbclient", LOGIN},
    {'p', "mysql", ATTACHED},
    {'p', "mariadb", ATTACHED},
    {'p', "7z", ATTACHED},
    {'p', "unrar", ATTACHED},
    {'p', "sshpass", SPACED},
    {'p', "mongo", SPACED},
    {'p', "docker login", SPACED},
    {'p', "cqlsh", SPACED},
    {'p', "useradd", SPACED},
    {'p', "cypher-shell", SPACED},
    {'a', "redis-cli", SPACED},
    {'a', "valkey-cli", SPACED},
    {'P', "sqlcmd", SPACED},
    {'P', "bcp", SPACED},
    {'P', "mosquitto_", SPACED},
    {'P', "ipmitool", SPACED},
    {'P', "zip", SPACED},
    {'P', "unzip", SPACED},
    {'w', "ldap", SPACED},
    {'p', "podman login", SPACED},
    {'p', "registry login", SPACED},
    {'p', "az login", SPACED},
    {'p', "oc login", SPACED},
    {'p', "cf login", SPACED},
    {'p', "skopeo login", SPACED},
};

static bool is_space(const hippo_scan *scan, size_t at) {
    return scan_byte(scan, at) <= ' ';
}

static bool is_program(const hippo_scan *scan, size_t at, const char *program) {
    if (scan->text[at] != (unsigned char)program[0] || !scan_has(scan, at, program)) return false;
    size_t end = scan_skip(scan, at + strlen(program), HIPPO_CH_WORD);
    return is_space(scan, end) || scan_has(scan, end, ".exe") || scan_has(scan, end, "-dump");
}

/* A bit for each row of short_options whose program is named in the command that reaches up to `at`. A later option
 * carries on from where this one ended, so each byte of a command is read once. */
static uint32_t programs_before(hippo_scan *scan, size_t at) {
    if (at - scan->command.end > COMMAND_MAX) scan->command = (hippo_command){.end = at - COMMAND_MAX};
    hippo_command *command = &scan->command;
    for (size_t from = command->end; from < at; from++) {
        unsigned char c = scan->text[from];
        bool ends_line = c == '\n' && scan_byte(scan, from - 1 - (scan_byte(scan, from - 1) == '\r')) != '\\';
        if (ends_line || ((c == '|' || c == '&' || c == ';') && is_space(scan, from + 1) && !command->is_quoted))
            *command = (hippo_command){0};
        command->is_quoted ^= command->programs && (c == '"' || c == '\'');
        if (!scan_is(scan, from, HIPPO_CH_ALNUM)) continue;
        if (scan_is(scan, from - 1, HIPPO_CH_WORD) && scan_byte(scan, from - 2) != '\\') continue;
        for (size_t i = 0; i < sizeof short_options / sizeof *short_options; i++)
            command->programs |= (uint32_t)is_program(scan, from, short_options[i].program) << i;
    }
    command->end = at;
    return command->programs;
}

/* Whether the option at `at` may be that program's. One that runs another, as in "sshpass -e ssh -p 22" or
 * "docker run --name mongo -p 80:80", is told apart by the option's value, in is_port. */
static bool belongs_to(hippo_scan *scan, size_t at, const char *program) {
    uint32_t programs = programs_before(scan, at);
    for (size_t i = 0; programs; programs >>= 1, i++)
        if (programs & 1 && strcmp(short_options[i].program, program) == 0) return true;
    return false;
}

/* The shell's word at `at`, without its quotes. */
static hippo_span read_argument(const hippo_scan *scan, size_t at) {
    at += scan_has(scan, at, "\\\"");
    unsigned char quote = scan_byte(scan, at) == '"' || scan_byte(scan, at) == '\'' ? scan->text[at++] : 0;
    size_t end = at;
    for (unsigned char c; end - at < ARGUMENT_MAX && (c = scan_byte(scan, end)) >= ' '; end++)
        if (quote ? c == quote : strchr(" \"'`", c) != NULL) break;
    while (end > at && strchr(quote ? "\\" : "\\;,.)", scan->text[end - 1])) end--;
    return (hippo_span){at, end, quote};
}

static bool is_port(const hippo_scan *scan, hippo_span word) {
    if (scan_has(scan, word.start, "127.0.0.1:") || scan_has(scan, word.start, "0.0.0.0:")) return true;
    size_t end = scan_skip(scan, word.start, HIPPO_CH_DIGIT);
    return end > word.start && end - word.start <= 5 && (end == word.end || scan_byte(scan, end) == ':');
}

/* A variable, another option, a blank in a usage line, or the next word of a sentence about the option. */
static bool is_no_password(const hippo_scan *scan, hippo_span word) {
    static const char words[][16] = {"and",  "argument",  "authentication", "prompt", "can",  "flag",   "for",
                                     "from", "instead",   "must",           "on",     "only", "option", "or",
                                     "is",   "parameter", "string",         "switch", "the",  "to",     "value",
                                     "was",  "when",      "which",          "will",   "with"};
    size_t length = word.end - word.start;
    unsigned char first = scan_byte(scan, word.start);
    if (length < 2 || strchr("<[{*", first) || (word.type != '\'' && strchr("$%-|>", first))) return true;
    if (scan_has(scan, word.start, "id=")) return true; /* docker build --secret id=NAME */
    if (word.type) return false;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (length == strlen(words[i]) && scan_has(scan, word.start, words[i])) return true;
    return scan_skip(scan, word.start, HIPPO_CH_UPPER | HIPPO_CH_UNDERSCORE) == word.end;
}

static size_t scan_argument(hippo_scan *scan, size_t at, option_form form) {
    hippo_span word = read_argument(scan, at);
    if (form == LOGIN) {
        while (word.start < word.end && !strchr(":%", scan->text[word.start])) word.start++;
        if (word.start++ == word.end || scan_has(scan, word.start, "//")) return 0;
        if (word.start == word.end) word = read_argument(scan, word.start); /* user:'password' */
    }
    return is_no_password(scan, word) ? 0 : hippo_scan_found(scan, word.start, word.end, HIPPO_PII_SECRET);
}

static size_t scan_short_option(hippo_scan *scan, size_t start) {
    if (scan_ends_with(scan, start, "mkdir -")) return 0;
    for (size_t i = 0; i < sizeof short_options / sizeof *short_options; i++) {
        option_form form = short_options[i].form;
        size_t letter = start;
        while (form == LOGIN && letter < start + 5 && scan_is(scan, letter + 1, HIPPO_CH_LETTER)) letter++; /* -sSu */
        if (!is_space(scan, letter + 1) || scan->text[letter] != (unsigned char)short_options[i].letter) letter = start;
        if (scan->text[letter] != (unsigned char)short_options[i].letter) continue;
        size_t at = letter + 1 + (form != ATTACHED && scan_byte(scan, letter + 1) == ' ');
        if (!belongs_to(scan, start, short_options[i].program)) continue;
        if (form == SPACED && is_port(scan, read_argument(scan, at))) return 0;
        return scan_argument(scan, at, form);
    }
    return 0;
}

static bool is_named(const hippo_scan *scan, size_t start, size_t end, const char *name) {
    return end - start == strlen(name) && scan_has(scan, start, name);
}

size_t hippo_scan_option(hippo_scan *scan, size_t start) {
    bool is_long = scan_byte(scan, start - 2) == '-';
    if (!is_space(scan, start - 2 - is_long)) return 0;
    size_t end = start;
    while (end - start < OPTION_MAX && (scan_is(scan, end, HIPPO_CH_WORD) || scan_byte(scan, end) == '-')) end++;
    if (scan_byte(scan, end) == ' ' || scan_byte(scan, end) == '=') {
        if (is_long && (scan_ends_with(scan, end, "-user") || is_named(scan, start, end, "auth")))
            return belongs_to(scan, start, "curl") || belongs_to(scan, start, "http")
                       ? scan_argument(scan, end + 1, LOGIN)
                       : 0;
        if (scan_has(scan, end + 1, "pass:")) return scan_argument(scan, end + 1, LOGIN); /* openssl */
        bool names_secret = hippo_names_secret((const char *)scan->text + start, end - start) ||
                            is_named(scan, start, end, "pass") || is_named(scan, start, end, "storepass") ||
                            is_named(scan, start, end, "keypass");
        bool is_switch =
            scan_has(scan, start, "no-") || scan_has(scan, start, "ask-") || scan_has(scan, start, "show-");
        /* Java, Go and PowerShell write long options with one dash, but -psecret is MySQL's. */
        if (names_secret && !is_switch && (is_long || !belongs_to(scan, start, "mysql")))
            return scan_argument(scan, end + 1, SPACED);
    }
    return is_long ? 0 : scan_short_option(scan, start);
}
