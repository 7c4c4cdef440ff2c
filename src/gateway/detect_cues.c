/* The words around a number, which tell a telephone from an order and a version from an address. */
#include "gateway/scan.h"

#include <stdlib.h>
#include <string.h>

enum { WORD_MAX = 28, REACH_BYTES = 72, REACH_WORDS = 7, FOREIGN_REACH_BYTES = 32 };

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
    GOODS = HIPPO_CUE_GOODS,
    PAY = HIPPO_CUE_PAY,
    OWNER = 1 << 16,
    FILLER = 1 << 17,
    DIRECTION = 1 << 18
};

typedef struct {
    char word[WORD_MAX];
    unsigned meaning;
} entry;

/* Sorted. */
/* clang-format off */
static const entry words[] = {
    {"a", FILLER}, {"aadhaar", NATIONAL_ID}, {"aadhar", NATIONAL_ID}, {"account", OTHER}, {"acct", OTHER},
    {"address", OTHER}, {"ahv", NATIONAL_ID}, {"al", DIRECTION}, {"amex", CARD}, {"amount", OTHER}, {"anrufen", CALL},
    {"answer", CALL}, {"answering", CALL}, {"appelez", CALL}, {"apt", OTHER}, {"are", FILLER}, {"as", FILLER},
    {"asin", RECORD}, {"at", DIRECTION}, {"au", DIRECTION}, {"ausweis", NATIONAL_ID}, {"ausweisnummer", NATIONAL_ID},
    {"awb", GOODS}, {"balance", OTHER}, {"bancaire", CARD}, {"bankkarte", CARD}, {"barcode", GOODS},
    {"barcodes", GOODS}, {"batch", RECORD}, {"bestellnummer", RECORD}, {"bestellung", RECORD}, {"bill", PAY},
    {"billed", PAY}, {"booking", RECORD}, {"box", OTHER}, {"bsn", NATIONAL_ID}, {"build", VERSION},
    {"burgerservicenummer", NATIONAL_ID}, {"bytes", OTHER}, {"call", CALL}, {"callback", CALL}, {"called", CALL},
    {"caller", CALL}, {"calling", CALL}, {"calls", CALL}, {"card", CARD}, {"cardnumber", CARD}, {"cards", CARD},
    {"carta", CARD}, {"cartao", CARD}, {"carte", CARD}, {"case", RECORD}, {"cc", CARD}, {"cccd", NATIONAL_ID},
    {"ccn", CARD}, {"cedula", NATIONAL_ID}, {"cell", PHONE}, {"cellphone", PHONE}, {"cellular", PHONE}, {"cellulare", PHONE},
    {"celular", PHONE}, {"charge", PAY}, {"charged", PAY}, {"chiamami", CALL}, {"claim", RECORD}, {"cnp", NATIONAL_ID},
    {"code", OTHER}, {"colis", GOODS}, {"com", FILLER}, {"commande", RECORD}, {"commit", RECORD},
    {"confirmation", RECORD}, {"consignment", GOODS}, {"contact", CALL}, {"contacted", CALL}, {"cost", OTHER},
    {"costs", OTHER}, {"count", OTHER}, {"cpf", NATIONAL_ID}, {"cpr", NATIONAL_ID}, {"created", OTHER},
    {"credit", CARD}, {"creditcard", CARD}, {"credito", CARD}, {"curp", NATIONAL_ID}, {"cvc", PIN}, {"cvv", PIN},
    {"da", FILLER}, {"date", OTHER}, {"de", FILLER}, {"debit", CARD}, {"debitkarte", CARD}, {"debito", CARD},
    {"del", FILLER}, {"desk", LINE}, {"di", FILLER}, {"dial", CALL}, {"dialed", CALL}, {"dialled", CALL},
    {"diners", CARD}, {"direct", LINE}, {"dni", NATIONAL_ID}, {"dns", IP}, {"do", FILLER}, {"dollars", OTHER},
    {"driver", DRIVER}, {"drivers", DRIVER}, {"driving", DRIVER}, {"ean", GOODS}, {"epoch", OTHER}, {"es", FILLER},
    {"est", FILLER}, {"eur", OTHER}, {"euro", OTHER}, {"euros", OTHER}, {"factura", RECORD}, {"facture", RECORD},
    {"fattura", RECORD}, {"fax", PHONE}, {"firmware", VERSION}, {"fiscale", NATIONAL_ID},
    {"fodselsnummer", NATIONAL_ID}, {"from", DIRECTION}, {"gateway", IP}, {"gbp", OTHER}, {"gtin", GOODS},
    {"guid", RECORD}, {"handy", PHONE}, {"handynummer", PHONE}, {"hash", RECORD}, {"helpline", PHONE},
    {"henkilotunnus", NATIONAL_ID}, {"her", OWNER}, {"his", OWNER}, {"home", LINE}, {"host", IP}, {"hotline", PHONE},
    {"id", RECORD}, {"identidad", NATIONAL_ID}, {"identidade", NATIONAL_ID}, {"identifikationsnummer", NATIONAL_ID},
    {"identite", NATIONAL_ID}, {"idnr", NATIONAL_ID}, {"ids", RECORD}, {"imei", RECORD}, {"insee", NATIONAL_ID},
    {"insurance", NATIONAL_ID}, {"invoice", RECORD}, {"invoices", RECORD}, {"ip", IP}, {"ips", IP}, {"ipv", IP},
    {"is", FILLER}, {"isbn", GOODS}, {"issue", RECORD}, {"ist", FILLER}, {"it", FILLER}, {"item", RECORD},
    {"itin", SSN}, {"jcb", CARD}, {"job", RECORD}, {"kaart", CARD}, {"kaartnummer", CARD}, {"kart", CARD},
    {"karta", CARD}, {"karte", CARD}, {"kartennummer", CARD}, {"karti", CARD}, {"kartu", CARD}, {"karty", CARD},
    {"kimlik", NATIONAL_ID}, {"km", OTHER}, {"kortnummer", CARD}, {"kreditkarte", CARD}, {"kreditkartennummer", CARD},
    {"kreditkort", CARD}, {"landline", PHONE}, {"lautet", FILLER}, {"licence", LICENSE}, {"license", LICENSE},
    {"ligue", CALL}, {"live", OTHER}, {"lives", OTHER}, {"llamame", CALL}, {"llamar", CALL}, {"llame", CALL},
    {"maestro", CARD}, {"mastercard", CARD}, {"me", FILLER}, {"medicare", NATIONAL_ID},
    {"message", CALL}, {"messages", CALL}, {"mine", FILLER},
    {"mob", PHONE}, {"mobiel", PHONE}, {"mobil", PHONE}, {"mobile", PHONE}, {"mobilnummer", PHONE}, {"model", RECORD},
    {"movil", PHONE}, {"ms", OTHER}, {"msisdn", PHONE}, {"my", OWNER}, {"nameserver", IP}, {"national", NATIONAL_ID},
    {"new", FILLER}, {"nhs", NATIONAL_ID}, {"ni", NATIONAL_ID}, {"nie", NATIONAL_ID}, {"nif", NATIONAL_ID},
    {"nik", NATIONAL_ID}, {"nino", NATIONAL_ID}, {"nir", NATIONAL_ID}, {"no", FILLER}, {"nomor", FILLER},
    {"nr", FILLER}, {"nric", NATIONAL_ID}, {"nss", NATIONAL_ID}, {"num", FILLER}, {"numaras", FILLER},
    {"number", FILLER}, {"numbers", FILLER}, {"numer", FILLER}, {"numero", FILLER}, {"nummer", FILLER},
    {"office", LINE}, {"on", DIRECTION}, {"op", DIRECTION}, {"order", RECORD}, {"orders", RECORD}, {"ordine", RECORD},
    {"otp", PIN}, {"our", OWNER}, {"package", GOODS}, {"packages", GOODS}, {"paid", OTHER}, {"paket", GOODS},
    {"paketnummer", GOODS}, {"pan", CARD}, {"paquete", GOODS}, {"parcel", GOODS}, {"parcels", GOODS}, {"part", RECORD},
    {"pasaporte", NATIONAL_ID}, {"paspoort", NATIONAL_ID}, {"passaporte", NATIONAL_ID}, {"passaporto", NATIONAL_ID},
    {"passcode", PIN}, {"passeport", NATIONAL_ID}, {"passnummer", NATIONAL_ID}, {"passport", NATIONAL_ID}, {"pay", PAY},
    {"paying", PAY}, {"payment", PAY}, {"pedido", RECORD}, {"people", OTHER}, {"personalausweis", NATIONAL_ID},
    {"personalausweisnummer", NATIONAL_ID}, {"personnummer", NATIONAL_ID}, {"pesel", NATIONAL_ID}, {"ph", PHONE},
    {"phone", PHONE}, {"phoned", CALL}, {"phones", PHONE}, {"pin", PIN}, {"ping", IP}, {"please", FILLER},
    {"po", RECORD}, {"policy", RECORD}, {"population", OTHER}, {"postcode", OTHER}, {"price", OTHER}, {"rang", CALL},
    {"reach", CALL}, {"reachable", CALL}, {"reached", CALL}, {"rechnung", RECORD}, {"ref", RECORD},
    {"reference", RECORD}, {"refund", PAY}, {"reisepass", NATIONAL_ID}, {"reisepassnummer", NATIONAL_ID},
    {"release", VERSION}, {"rentenversicherungsnummer", NATIONAL_ID}, {"rev", VERSION}, {"revenue", OTHER},
    {"revision", VERSION}, {"ring", CALL}, {"rows", OTHER}, {"rufen", CALL}, {"rufnummer", PHONE}, {"rut", NATIONAL_ID},
    {"s", OWNER}, {"seconds", OTHER}, {"section", VERSION}, {"security", FILLER}, {"seguimiento", GOODS},
    {"sendung", GOODS}, {"sendungsnummer", GOODS}, {"seq", RECORD}, {"serial", RECORD}, {"server", IP},
    {"shipment", GOODS}, {"shipments", GOODS}, {"size", OTHER}, {"sku", RECORD}, {"sms", CALL}, {"social", SSN},
    {"sociale", NATIONAL_ID}, {"sozialversicherungsnummer", NATIONAL_ID}, {"ss", SSN}, {"sscc", GOODS}, {"ssn", SSN},
    {"ssns", SSN}, {"steuer", NATIONAL_ID}, {"steuerid", NATIONAL_ID}, {"steueridentifikationsnummer", NATIONAL_ID},
    {"steuernummer", NATIONAL_ID}, {"strichcode", GOODS}, {"suite", OTHER}, {"suivi", GOODS}, {"sum", OTHER},
    {"tarjeta", CARD}, {"taxpayer", NATIONAL_ID}, {"tckn", NATIONAL_ID}, {"tel", PHONE}, {"telefon", PHONE},
    {"telefone", PHONE}, {"telefonnummer", PHONE}, {"telefono", PHONE}, {"telefonu", PHONE}, {"telefoon", PHONE},
    {"telefoonnummer", PHONE}, {"telemovel", PHONE}, {"telephone", PHONE}, {"text", CALL}, {"texted", CALL},
    {"texting", CALL}, {"texts", CALL}, {"tfn", NATIONAL_ID},
    {"the", FILLER}, {"their", OWNER}, {"ticket", RECORD}, {"times", OTHER},
    {"timestamp", RECORD}, {"tlf", PHONE}, {"to", DIRECTION}, {"total", OTHER}, {"trace", RECORD}, {"tracking", GOODS},
    {"transaction", RECORD}, {"txn", RECORD}, {"under", DIRECTION}, {"unionpay", CARD}, {"unit", OTHER},
    {"units", OTHER}, {"unter", DIRECTION}, {"upc", GOODS}, {"updated", OTHER}, {"upgrade", VERSION},
    {"upgraded", VERSION}, {"us", FILLER}, {"usd", OTHER}, {"use", PAY}, {"users", OTHER}, {"using", PAY},
    {"uuid", RECORD}, {"ver", VERSION}, {"version", VERSION}, {"versions", VERSION}, {"via", DIRECTION}, {"visa", CARD},
    {"voicemail", CALL}, {"was", FILLER}, {"waybill", GOODS}, {"whatsapp", PHONE}, {"with", PAY}, {"work", LINE},
    {"your", OWNER}, {"zip", OTHER},
};
/* clang-format on */

static int compare_words(const void *left, const void *right) {
    const unsigned char *a = left;
    const unsigned char *b = right;
    return *a != *b ? *a - *b : memcmp(a, b, WORD_MAX);
}

/* The length of the letter that ends at `end`, which may be an accented one of Latin-1, or 0. */
static size_t letter_before(const hippo_scan *scan, size_t end) {
    if (scan_is(scan, end - 1, HIPPO_CH_LETTER)) return 1;
    return scan_byte(scan, end - 2) == 0xC3 && scan_byte(scan, end - 1) >= 0x80 ? 2 : 0;
}

static unsigned meaning_of(const hippo_scan *scan, size_t start, size_t end) {
    static const char unaccented[] = "aaaaaaaceeeeiiiidnooooo ouuuuyps";
    char word[WORD_MAX] = {0};
    if (end - start >= WORD_MAX) return 0;
    for (size_t at = start, length = 0; at < end; at++)
        word[length++] =
            (char)(scan->text[at] == 0xC3 ? unaccented[scan->text[++at] % 32] : scan_lower(scan->text[at]));
    const entry *found = bsearch(word, words, sizeof words / sizeof *words, sizeof *words, compare_words);
    return found ? found->meaning : 0;
}

/* The start of the word that ends at `end`. A capital after a small letter starts one, as in "orderId". */
static size_t word_start(const hippo_scan *scan, size_t end, size_t floor) {
    size_t at = end - letter_before(scan, end);
    while (at > floor && letter_before(scan, at) &&
           !(scan_is(scan, at, HIPPO_CH_UPPER) && scan_is(scan, at - 1, HIPPO_CH_LOWER)))
        at -= letter_before(scan, at);
    return at;
}

/* The meaning of a stem in another script that ends at `end`. Some of these scripts put no spaces between words. */
static unsigned foreign_meaning(const hippo_scan *scan, size_t end) {
    static const entry stems[] = {
        {"电话", PHONE},
        {"電話", PHONE},
        {"手机", PHONE},
        {"手機", PHONE},
        {"携帯", PHONE},
        {"전화", PHONE},
        {"елефон", PHONE},
        {"هاتف", PHONE},
        {"फ़ोन", PHONE},
        {"फोन", PHONE},
        {"โทร", PHONE},
        {"订单", RECORD},
        {"注文", RECORD},
        {"주문", RECORD},
        {"аказ", RECORD},
        {"カード", CARD},
        {"卡号", CARD},
        {"卡號", CARD},
        {"信用卡", CARD},
        {"银行卡", CARD},
        {"銀行卡", CARD},
        {"카드", CARD},
        {"карт", CARD},
        {"Карт", CARD},
        {"بطاقة", CARD},
        {"कार्ड", CARD},
        {"เครดิต", CARD},
        {"כרטיס", CARD},
        {"κάρτα", CARD},
        {"thẻ", CARD},
        {"マイナンバー", NATIONAL_ID},
        {"個人番号", NATIONAL_ID},
        {"パスポート", NATIONAL_ID},
        {"旅券", NATIONAL_ID},
        {"身份证", NATIONAL_ID},
        {"身份證", NATIONAL_ID},
        {"身分證", NATIONAL_ID},
        {"护照", NATIONAL_ID},
        {"護照", NATIONAL_ID},
        {"주민등록", NATIONAL_ID},
        {"주민번호", NATIONAL_ID},
        {"여권", NATIONAL_ID},
        {"аспорт", NATIONAL_ID},
        {"СНИЛС", NATIONAL_ID},
        {"ИНН", NATIONAL_ID},
        {"هوية", NATIONAL_ID},
        {"جواز", NATIONAL_ID},
        {"आधार", NATIONAL_ID},
        {"पासपोर्ट", NATIONAL_ID},
        {"ประชาชน", NATIONAL_ID},
    };
    for (size_t i = 0; i < sizeof stems / sizeof *stems; i++) {
        if (scan_ends_with(scan, end, stems[i].word)) return stems[i].meaning;
    }
    return 0;
}

static bool ends_sentence(const hippo_scan *scan, size_t at) {
    unsigned char c = scan->text[at];
    return (c == '.' || c == '!' || c == '?') && scan_byte(scan, at + 1) <= ' ';
}

/* "Passport ID" and "national id" name a document, not a record. */
static bool qualifies(unsigned meaning, const hippo_cue *cue, bool after_id) {
    return after_id && cue->adjacent && (meaning & (NATIONAL_ID | SSN | LICENSE));
}

/* "My number" and "Priya's number" are a telephone's, but not "the order's number". */
static bool owns_number(const hippo_scan *scan, size_t start, size_t end) {
    if (!scan_has(scan, end, " number") && !scan_has(scan, end, " new number")) return false;
    if (end - start > 1) return true;
    if (!letter_before(scan, start - 1)) return false;
    return scan_is(scan, word_start(scan, start - 1, start > WORD_MAX ? start - WORD_MAX : 0), HIPPO_CH_UPPER);
}

hippo_cue hippo_cue_before(const hippo_scan *scan, size_t at) {
    hippo_cue cue = {0};
    size_t floor = at > REACH_BYTES ? at - REACH_BYTES : 0;
    size_t start = at;
    unsigned seen = 0;
    bool adjacent = true;
    bool after_id = false;
    while (at > floor && seen < REACH_WORDS) {
        if (!letter_before(scan, at)) {
            if (scan->text[at - 1] >= 0x80 && !cue.nearest && adjacent && start - at <= FOREIGN_REACH_BYTES &&
                (cue.nearest = (uint16_t)foreign_meaning(scan, at))) {
                cue.all |= cue.nearest;
                cue.adjacent = true;
            }
            at--;
            if (!adjacent && ends_sentence(scan, at)) return cue;
            if (scan_is(scan, at, HIPPO_CH_DIGIT) && !scan_is(scan, at - 1, HIPPO_CH_LETTER)) adjacent = false;
            continue;
        }
        size_t end = at;
        at = word_start(scan, end, floor);
        bool in_code = scan_is(scan, at - 1, HIPPO_CH_DIGIT) || (seen && scan_is(scan, end, HIPPO_CH_DIGIT));
        unsigned meaning = in_code ? 0 : meaning_of(scan, at, end); /* the "cc" of a hash is no word */
        if (meaning == OWNER) meaning = !cue.nearest && owns_number(scan, at, end) ? CALL : FILLER;
        if (seen++ == 0 && meaning == DIRECTION) cue.directed = true;
        if (meaning & (FILLER | DIRECTION)) continue;
        cue.all |= (uint16_t)meaning;
        if (meaning & (GOODS | PAY)) meaning = meaning == GOODS ? RECORD | GOODS : 0; /* only cards heed PAY */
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
