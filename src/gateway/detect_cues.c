/* The words around a number, which tell a telephone from an order and a version from an address. */
#include "gateway/scan.h"

#include <stdlib.h>
#include <string.h>

enum { WORD_MAX = 16, REACH_BYTES = 72, REACH_WORDS = 7 };

enum {
    CARD = HIPPO_CUE_CARD,
    PHONE = HIPPO_CUE_PHONE,
    CALL = HIPPO_CUE_CALL,
    SSN = HIPPO_CUE_SSN,
    NATIONAL_ID = HIPPO_CUE_NATIONAL_ID,
    LICENSE = HIPPO_CUE_LICENSE,
    DRIVER = HIPPO_CUE_DRIVER,
    IP = HIPPO_CUE_IP,
    VERSION = HIPPO_CUE_VERSION,
    RECORD = HIPPO_CUE_RECORD,
    OTHER = HIPPO_CUE_OTHER,
    PIN = HIPPO_CUE_PIN,
    LINE = HIPPO_CUE_LINE,
    OWNER = 1 << 13,
    FILLER = 1 << 14,
    DIRECTION = 1 << 15
};

typedef struct {
    char word[WORD_MAX];
    uint16_t meaning;
} entry;

/* Sorted. */
/* clang-format off */
static const entry words[] = {
    {"a", FILLER}, {"aadhaar", NATIONAL_ID}, {"aadhar", NATIONAL_ID}, {"account", OTHER}, {"acct", OTHER},
    {"address", OTHER}, {"amex", CARD}, {"amount", OTHER}, {"answer", CALL}, {"answering", CALL}, {"appelez", CALL},
    {"apt", OTHER}, {"are", FILLER}, {"as", FILLER}, {"asin", RECORD}, {"at", DIRECTION}, {"balance", OTHER},
    {"barcode", RECORD}, {"batch", RECORD}, {"booking", RECORD}, {"box", OTHER}, {"bsn", NATIONAL_ID},
    {"build", VERSION}, {"bytes", OTHER}, {"call", CALL}, {"callback", CALL}, {"called", CALL}, {"caller", CALL},
    {"calling", CALL}, {"calls", CALL}, {"card", CARD}, {"cards", CARD}, {"cartao", CARD}, {"carte", CARD},
    {"case", RECORD}, {"cc", CARD}, {"ccn", CARD}, {"cell", PHONE}, {"cellphone", PHONE}, {"cellular", PHONE},
    {"celular", PHONE}, {"code", OTHER}, {"com", FILLER}, {"commit", RECORD}, {"confirmation", RECORD},
    {"contact", CALL}, {"contacted", CALL}, {"cost", OTHER}, {"costs", OTHER}, {"count", OTHER}, {"cpf", NATIONAL_ID},
    {"created", OTHER}, {"credit", CARD}, {"cvc", PIN}, {"cvv", PIN}, {"date", OTHER}, {"debit", CARD},
    {"desk", LINE}, {"dial", CALL}, {"dialed", CALL}, {"dialled", CALL}, {"diners", CARD}, {"direct", LINE},
    {"dni", NATIONAL_ID}, {"dns", IP}, {"dollars", OTHER}, {"driver", DRIVER}, {"drivers", DRIVER},
    {"driving", DRIVER}, {"ean", RECORD}, {"epoch", OTHER}, {"eur", OTHER}, {"euro", OTHER}, {"euros", OTHER},
    {"fax", PHONE}, {"firmware", VERSION}, {"from", DIRECTION}, {"gateway", IP}, {"gbp", OTHER}, {"gtin", RECORD},
    {"guid", RECORD}, {"handy", PHONE}, {"hash", RECORD}, {"helpline", PHONE}, {"her", OWNER}, {"his", OWNER},
    {"home", LINE}, {"host", IP}, {"hotline", PHONE}, {"id", RECORD}, {"ids", RECORD}, {"imei", RECORD},
    {"insurance", NATIONAL_ID}, {"invoice", RECORD}, {"invoices", RECORD}, {"ip", IP}, {"ips", IP}, {"ipv", IP},
    {"is", FILLER}, {"isbn", RECORD}, {"issue", RECORD}, {"it", FILLER}, {"item", RECORD}, {"itin", SSN},
    {"jcb", CARD}, {"job", RECORD}, {"karte", CARD}, {"km", OTHER}, {"kreditkarte", CARD}, {"landline", PHONE},
    {"licence", LICENSE}, {"license", LICENSE}, {"live", OTHER}, {"lives", OTHER}, {"llame", CALL}, {"maestro", CARD},
    {"mastercard", CARD}, {"me", FILLER}, {"message", CALL}, {"messages", CALL}, {"mine", FILLER}, {"mob", PHONE},
    {"mobil", PHONE}, {"mobile", PHONE}, {"model", RECORD}, {"movil", PHONE}, {"ms", OTHER}, {"msisdn", PHONE},
    {"my", OWNER}, {"nameserver", IP}, {"national", NATIONAL_ID}, {"new", FILLER}, {"nhs", NATIONAL_ID},
    {"nie", NATIONAL_ID}, {"nif", NATIONAL_ID}, {"nino", NATIONAL_ID}, {"no", FILLER}, {"nr", FILLER},
    {"num", FILLER}, {"number", FILLER}, {"numbers", FILLER}, {"numero", FILLER}, {"office", LINE}, {"on", DIRECTION},
    {"order", RECORD}, {"orders", RECORD}, {"otp", PIN}, {"our", OWNER}, {"paid", OTHER}, {"pan", CARD},
    {"part", RECORD}, {"passcode", PIN}, {"passport", NATIONAL_ID}, {"people", OTHER}, {"personnummer", NATIONAL_ID},
    {"pesel", NATIONAL_ID}, {"ph", PHONE}, {"phone", PHONE}, {"phoned", CALL}, {"phones", PHONE}, {"pin", PIN},
    {"ping", IP}, {"please", FILLER}, {"po", RECORD}, {"population", OTHER}, {"postcode", OTHER}, {"price", OTHER},
    {"rang", CALL}, {"reach", CALL}, {"reachable", CALL}, {"reached", CALL}, {"ref", RECORD}, {"reference", RECORD},
    {"release", VERSION}, {"rev", VERSION}, {"revenue", OTHER}, {"revision", VERSION}, {"ring", CALL},
    {"rows", OTHER}, {"s", FILLER}, {"seconds", OTHER}, {"section", VERSION}, {"security", FILLER}, {"seq", RECORD},
    {"serial", RECORD}, {"server", IP}, {"shipment", RECORD}, {"size", OTHER}, {"sku", RECORD}, {"sms", CALL},
    {"social", SSN}, {"ssn", SSN}, {"ssns", SSN}, {"steuernummer", NATIONAL_ID}, {"suite", OTHER}, {"sum", OTHER},
    {"tarjeta", CARD}, {"taxpayer", NATIONAL_ID}, {"tel", PHONE}, {"telefon", PHONE}, {"telefone", PHONE},
    {"telefono", PHONE}, {"telefoon", PHONE}, {"telephone", PHONE}, {"text", CALL}, {"texted", CALL},
    {"texting", CALL}, {"texts", CALL}, {"the", FILLER}, {"their", OWNER}, {"ticket", RECORD}, {"times", OTHER},
    {"timestamp", RECORD}, {"tlf", PHONE}, {"to", DIRECTION}, {"total", OTHER}, {"trace", RECORD},
    {"tracking", RECORD}, {"transaction", RECORD}, {"txn", RECORD}, {"under", DIRECTION}, {"unionpay", CARD},
    {"unit", OTHER}, {"units", OTHER}, {"upc", RECORD}, {"updated", OTHER}, {"upgrade", VERSION},
    {"upgraded", VERSION}, {"us", FILLER}, {"usd", OTHER}, {"users", OTHER}, {"uuid", RECORD}, {"ver", VERSION},
    {"version", VERSION}, {"versions", VERSION}, {"via", DIRECTION}, {"visa", CARD}, {"voicemail", CALL},
    {"was", FILLER}, {"whatsapp", PHONE}, {"work", LINE}, {"your", OWNER}, {"zip", OTHER},
};
/* clang-format on */

static int compare_words(const void *left, const void *right) {
    const unsigned char *a = left;
    const unsigned char *b = right;
    return *a != *b ? *a - *b : memcmp(a, b, WORD_MAX);
}

static unsigned meaning_of(const hippo_scan *scan, size_t start, size_t end) {
    char word[WORD_MAX] = {0};
    if (end - start >= WORD_MAX) return 0;
    for (size_t i = start; i < end; i++) word[i - start] = (char)scan_lower(scan->text[i]);
    const entry *found = bsearch(word, words, sizeof words / sizeof *words, sizeof *words, compare_words);
    return found ? found->meaning : 0;
}

/* The start of the word that ends at `end`. A capital after a small letter starts one, as in "orderId". */
static size_t word_start(const hippo_scan *scan, size_t end, size_t floor) {
    size_t at = end - 1;
    while (at > floor && scan_is(scan, at - 1, HIPPO_CH_LETTER) &&
           !(scan_is(scan, at, HIPPO_CH_UPPER) && scan_is(scan, at - 1, HIPPO_CH_LOWER)))
        at--;
    return at;
}

static bool ends_sentence(const hippo_scan *scan, size_t at) {
    unsigned char c = scan->text[at];
    return (c == '.' || c == '!' || c == '?') && scan_byte(scan, at + 1) <= ' ';
}

/* "Passport ID" and "national id" name a document, not a record. */
static bool qualifies(unsigned meaning, const hippo_cue *cue, bool after_id) {
    return after_id && cue->adjacent && (meaning & (NATIONAL_ID | SSN | LICENSE));
}

/* "My number" is a telephone's. */
static bool owns_number(const hippo_scan *scan, size_t at) {
    return scan_has(scan, at, " number") || scan_has(scan, at, " new number");
}

hippo_cue hippo_cue_before(const hippo_scan *scan, size_t at) {
    hippo_cue cue = {0};
    size_t floor = at > REACH_BYTES ? at - REACH_BYTES : 0;
    unsigned seen = 0;
    bool adjacent = true;
    bool after_id = false;
    while (at > floor && seen < REACH_WORDS) {
        if (!scan_is(scan, at - 1, HIPPO_CH_LETTER)) {
            at--;
            if (!adjacent && ends_sentence(scan, at)) return cue;
            if (scan_is(scan, at, HIPPO_CH_DIGIT) && !scan_is(scan, at - 1, HIPPO_CH_LETTER)) adjacent = false;
            continue;
        }
        size_t end = at;
        at = word_start(scan, end, floor);
        bool in_code = scan_is(scan, at - 1, HIPPO_CH_DIGIT) || (seen && scan_is(scan, end, HIPPO_CH_DIGIT));
        unsigned meaning = in_code ? 0 : meaning_of(scan, at, end); /* the "cc" of a hash is no word */
        if (meaning == OWNER) meaning = !cue.nearest && owns_number(scan, end) ? CALL : FILLER;
        if (seen++ == 0 && meaning == DIRECTION) cue.directed = true;
        if (meaning & (FILLER | DIRECTION)) continue;
        cue.all |= (uint16_t)meaning;
        if (meaning && !cue.nearest) {
            cue.nearest = (uint16_t)meaning;
            cue.adjacent = adjacent;
        } else if (qualifies(meaning, &cue, after_id)) {
            cue.nearest = (uint16_t)meaning;
        }
        after_id = adjacent && end - at == 2 && scan_has(scan, at, "id");
        adjacent = false;
    }
    if (at == 0) {
        cue.all |= scan->hint.all;
        if (!cue.nearest) {
            cue.nearest = scan->hint.nearest;
            cue.adjacent = adjacent && scan->hint.adjacent;
        }
    }
    return cue;
}

unsigned hippo_cue_after(const hippo_scan *scan, size_t at) {
    size_t start = at;
    while (start < at + 3 && scan_byte(scan, start) && strchr(" -(", scan->text[start])) start++;
    size_t end = start;
    while (end < start + WORD_MAX && scan_is(scan, end, HIPPO_CH_LETTER)) end++;
    if (scan_byte(scan, end) == ':') return 0; /* the label of the next value */
    return meaning_of(scan, start, end) & ~(unsigned)(OWNER | FILLER | DIRECTION);
}

hippo_cue hippo_cue_of_name(const char *name, size_t length) {
    hippo_scan scan = {.text = (const unsigned char *)name, .length = length};
    return hippo_cue_before(&scan, length);
}
