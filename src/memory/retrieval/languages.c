#include "memory/retrieval/languages.h"

#include "base/map.h"

#include <pthread.h>
#include <strings.h>

enum { LATIN = 1, GREEK = 2, CYRILLIC = 4, ARMENIAN = 8, HEBREW = 16, ARABIC = 32, DEVANAGARI = 64, TAMIL = 128 };

static const struct {
    int32_t first, last;
    unsigned script;
} blocks[] = {
    {0x0370, 0x03FF, GREEK},  {0x1F00, 0x1FFF, GREEK},  {0x0400, 0x052F, CYRILLIC},   {0x0530, 0x058F, ARMENIAN},
    {0x0590, 0x05FF, HEBREW}, {0x0600, 0x06FF, ARABIC}, {0x0900, 0x097F, DEVANAGARI}, {0x0B80, 0x0BFF, TAMIL},
};

/* Each word of a list ends in a space. The first language of a script is its usual one. */
static const struct {
    const char *name;
    unsigned scripts;
    const char *function, *doubtful, *first, *second, *change, *yesterday;
} languages[] = {
    /* "will" and "may" are left out, being names too. The scripts without spaces have no stemmer, so their function
     * words are here too. */
    {"english", LATIN,
     .function =
         "a an the this that these those some any each every all both either neither no other another such own same "
         "i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she her "
         "hers "
         "herself it its itself they them their theirs themselves "
         "what which who whom whose when where why how "
         "am is are was were be been being have has had having do does did doing done "
         "can cannot could shall should would might must "
         "about above after against along among around as at before below between by down during for from in into of "
         "off "
         "on onto out over through to toward towards under until up upon with within without "
         "and or but nor so if then than because while although though whether "
         "not also too very just only again ever here there now more most much many please "
         "的 了 是 我 你 您 他 她 它 们 們 在 有 和 吗 嗎 呢 吧 啊 这 這 那 哪 什 么 麼 不 也 都 就 很 个 個 "
         "一 请 請 私 何 です ます まし した でし ませ せん ない いま てい いる ある あり りま すか これ それ あれ "
         "どこ "
         "なん には では とは して った って から ので うか ょう しょ ださ くだ さい ",
     .first = "i me my 我 私 ", .second = "you your yours yourself 你 您 ",
     .change =
         "now nowadays anymore longer instead actually new moved relocated switched changed quit left joined started "
         "stopped became sold bought replaced married divorced gave ",
     .yesterday = "昨 "},
    {"german", LATIN,
     .function = "der das dem des ein eine einen einem einer eines und oder aber "
                 "nicht kein keine ist sind bist waren habe hast haben hatte wird "
                 "werden wurde kann kannst können soll muss wir uns unser er sie es "
                 "ihr ihre sein seine sich wer wie wo wann warum welche welcher "
                 "welches wen wem woher wohin auf aus bei beim für fur nach über "
                 "uber um von vom vor zu zum zur als auch noch nur schon sehr dass "
                 "wenn weil dann denn doch dort hier diese dieser dieses gibt etwas "
                 "bitte mal viel viele ",
     .doubtful = "die den bin war was hat mit im am an in so man also will ",
     .first = "ich mich mir mein meine meinen meinem meiner ", .second = "du dich dir dein deine deinen deinem deiner ",
     .change = "jetzt inzwischen umgezogen gezogen gewechselt neu neue neuen ", .yesterday = "gestern "},
    {"french", LATIN,
     .function = "les des une est sont suis êtes était avons avez ont avait être "
                 "avoir nous vous ils elle elles lui leur leurs notre nos ses cet "
                 "cette ces que qu qui quoi quel quelle quels quelles où quand "
                 "pourquoi combien dans avec sans chez vers mais donc pas très aussi "
                 "tout tous comme peux peut à au aux sur ",
     .doubtful = "le la l un de d du et ou il on ce c se s sa son ne n en y a ai as es par pour plus car si comment ",
     .first = "je j moi mon ma mes m me ", .second = "tu toi ton ta tes t te votre vos ",
     .change = "maintenant désormais déménagé changé nouveau nouvelle ", .yesterday = "hier "},
    {"spanish", LATIN,
     .function = "el los las una unos unas del es está están estoy estaba ser fue "
                 "tengo tiene tienes hemos han que qué quién cuál cuáles cómo dónde "
                 "donde cuándo cuando cuánto por para sobre entre desde hasta pero "
                 "porque muy más también este esta esto ese esa eso ella ellos "
                 "nosotros nos su sus puedo puede puedes ",
     .doubtful = "la lo le les un de al a en y o con sin no se son soy era he ha hay como si ",
     .first = "yo mi mis mí me conmigo ", .second = "tú tu tus te ti usted ",
     .change = "ahora mudé mudado cambié nuevo nueva ", .yesterday = "ayer "},
    {"italian", LATIN,
     .function = "il gli una uno della dello delle degli dei nel nella alla sul "
                 "sulla dal dalla è sono sei siamo essere abbiamo hanno che cosa "
                 "quale quali quando quanto perché questo questa quello quella anche "
                 "molto più lui lei noi voi loro suo sua posso può puoi ",
     .doubtful = "lo la le l i un di del da a al in con su per tra e o ma non si ci ho hai ha era chi come dove se ",
     .first = "io mi mio mia miei mie ", .second = "tu ti tuo tua tuoi tue ",
     .change = "ora adesso trasferito trasferita cambiato nuovo nuova ", .yesterday = "ieri "},
    {"portuguese", LATIN,
     .function = "uma umas uns é são sou estou está estão foi tenho tem não que quem "
                 "qual quais onde quando quanto porque por para pelo pela sobre "
                 "muito mais também este esta isso isto esse essa ele ela eles nós "
                 "seu sua ao à posso pode ",
     .doubtful = "o a os as um de do da dos das em no na nos nas com sem e ou mas se era como ",
     .first = "eu me mim meu minha meus minhas ", .second = "tu te teu tua você ",
     .change = "agora mudei troquei novo nova ", .yesterday = "ontem "},
    {"dutch", LATIN,
     .function =
         "het een zijn bent waren heb hebt heeft hebben wordt kunnen moet niet geen maar ook nog wel naar voor uit bij "
         "aan om te dat dit deze wat wie waar wanneer waarom hoe welke hij zij ze wij ons onze haar er ",
     .doubtful = "de en of is ben was had kan van met op in over tot door die we als dan ", .first = "ik mij mijn me ",
     .second = "jij je jou jouw u uw ", .change = "nu verhuisd veranderd nieuw nieuwe ", .yesterday = "gisteren "},
    {"swedish", LATIN,
     .function = "och att det som är på för inte ett har hade kan ska vad vem när "
                 "hur varför vilken vilket från till av om hon vi ",
     .doubtful = "en den de i med men var han sig ", .first = "jag mig min mitt mina ",
     .second = "du dig din ditt dina ", .change = "nu flyttat flyttade ny nya ", .yesterday = "igår "},
    {"danish", LATIN,
     .function = "og det som er på ikke et har havde kan skal hvad hvem hvor hvornår "
                 "hvordan hvorfor hvilken fra til af om hun vi ",
     .doubtful = "at en den de i for med men var han sig ", .first = "jeg mig min mit mine ",
     .second = "du dig din dit dine ", .change = "nu flyttet ny nye "},
    {"norwegian", LATIN,
     .function = "og å det som er på ikke et har hadde kan skal hva hvem hvor når "
                 "hvordan hvorfor hvilken fra til av om hun vi ",
     .doubtful = "at en den de i for med men var han seg ", .first = "jeg meg min mitt mine ",
     .second = "du deg din ditt dine ", .change = "nå flyttet ny nye "},
    {"finnish", LATIN,
     .function = "ja ei että tai mutta olen olet ovat oli mikä mitä missä milloin "
                 "miksi miten kuka tämä tuo hän kanssa myös ",
     .doubtful = "on se he me ", .first = "minä minun minulla minua ", .second = "sinä sinun sinulla sinua ",
     .change = "nyt muutin uusi ", .yesterday = "eilen "},
    {"turkish", LATIN,
     .function = "ve veya ama bir bu şu için ile gibi çok daha değil nerede nasıl "
                 "neden hangi zaman mı mu mü yok ",
     .doubtful = "o da de ne mi kim var ", .first = "ben benim bana beni ", .second = "sen senin sana seni ",
     .change = "artık şimdi taşındım yeni ", .yesterday = "dün "},
    {"indonesian", LATIN,
     .function = "yang atau tetapi dari untuk dengan pada ini itu adalah tidak sudah akan apa siapa mana kapan mengapa "
                 "bagaimana kami kita ke ",
     .doubtful = "dan di ada dia ", .first = "saya aku ", .second = "kamu anda ", .change = "sekarang pindah baru ",
     .yesterday = "kemarin "},
    {"romanian", LATIN, .function = "și sau este sunt fost pentru despre unde când cine nu în pe cu ",
     .doubtful = "la de din un o a am are care ce ", .first = "eu meu mea mele ", .second = "tu tău ta ",
     .change = "acum mutat nou ", .yesterday = "ieri "},
    {"hungarian", LATIN, .function = "az egy és vagy hogy nem volt hol mikor miért hogyan melyik ez ",
     .doubtful = "a de is van mi ki meg ", .first = "én nekem engem ", .second = "te neked téged ",
     .change = "most költöztem új ", .yesterday = "tegnap "},
    {"catalan", LATIN, .function = "els una amb és són què quin quina però aquest aquesta ",
     .doubtful = "el la les l un de d del a al i o en per no que qui com on quan es ", .first = "jo meu meva em ",
     .second = "tu teu teva ", .change = "ara nou nova ", .yesterday = "ahir "},
    {"basque", LATIN, .function = NULL},
    {"irish", LATIN, .function = NULL},
    {"lithuanian", LATIN, .function = NULL},
    {"russian", CYRILLIC,
     .function = "и в во на с со к ко у о об от до из за по для при про без над под "
                 "а но или если что чтобы как где куда когда почему зачем кто чего "
                 "чем какой какая какое какие сколько не ни ли же бы это этот эта "
                 "эти то тот так там тут он она оно они его ее её их ему ей им мы "
                 "нас нам наш наша был была было были быть есть будет уже еще ещё "
                 "очень тоже только все всё ",
     .first = "я меня мне мной мой моя моё мое мои мою моего моей моих моему ",
     .second = "ты тебя тебе тобой твой твоя твоё твое твои твою вы вас вам ваш "
               "ваша ",
     .change = "теперь сейчас переехал переехала сменил сменила новый новая новую ", .yesterday = "вчера "},
    {"serbian", LATIN | CYRILLIC, .function = NULL},
    {"greek", GREEK,
     .function = "ο η το οι τα του τησ των τον την τη τουσ τισ ένα ένασ μια και ή "
                 "αλλά να θα δεν με σε στο στη στην στον στα από για που πού πωσ πώσ "
                 "τι πότε γιατί ποιοσ ποια ποιο είναι είμαι ήταν έχω έχει αυτό αυτή "
                 "αυτόσ ",
     .first = "εγώ μου εμένα ", .second = "εσύ σου εσένα σασ ", .change = "τώρα μετακόμισα ", .yesterday = "χθεσ "},
    {"armenian", ARMENIAN, .function = NULL},
    {"arabic", ARABIC,
     .function = "في من إلى الى على عن مع هذا هذه ذلك التي الذي ما ماذا متى أين اين "
                 "كيف لماذا هل هو هي هم نحن كان كانت لا لم لن أن ان إن أو او و قد كل ",
     .first = "أنا انا لي عندي ", .second = "أنت انت لك ", .change = "الآن انتقلت ", .yesterday = "أمس "},
    {"yiddish", HEBREW, .function = NULL},
    {"hindi", DEVANAGARI,
     .function = "का की के को में से पर ने और या है हैं हूँ हूं था थी थे हो यह वह ये "
                 "वे क्या कौन कहाँ कहां कब क्यों कैसे नहीं भी तो एक हम ",
     .first = "मैं मैंने मुझे मेरा मेरी मेरे ", .second = "तुम आप तुम्हारा आपका आपकी आपके ", .change = "अब "},
    {"nepali", DEVANAGARI, .function = NULL},
    {"tamil", TAMIL, .function = NULL},
};

/* English forms that are as often another word (left, saw, rose, bit, ground) are left out. */
static const char irregular[] =
    "ate=eat eaten=eat became=become began=begin begun=begin bent=bend bitten=bite blew=blow blown=blow broke=break "
    "broken=break bred=breed brought=bring built=build burnt=burn bought=buy caught=catch chose=choose chosen=choose "
    "came=come dealt=deal dug=dig drew=draw drawn=draw dreamt=dream drank=drink drunk=drink drove=drive driven=drive "
    "fell=fall fallen=fall fed=feed felt=feel fought=fight found=find fled=flee flew=fly flown=fly forgot=forget "
    "forgotten=forget forgave=forgive forgiven=forgive froze=freeze frozen=freeze got=get gotten=get gave=give "
    "given=give went=go gone=go goes=go grew=grow grown=grow hung=hang heard=hear hid=hide hidden=hide held=hold "
    "kept=keep knew=know known=know led=lead learnt=learn lent=lend lost=lose made=make meant=mean met=meet paid=pay "
    "overcame=overcome rode=ride ridden=ride rang=ring risen=rise ran=run said=say seen=see sought=seek sold=sell "
    "sent=send shook=shake shaken=shake shown=show sang=sing sung=sing sank=sink sunk=sink slept=sleep spoke=speak "
    "spoken=speak spent=spend stood=stand stole=steal stolen=steal stuck=stick struck=strike swam=swim swum=swim "
    "took=take taken=take taught=teach tore=tear torn=tear told=tell thought=think threw=throw thrown=throw "
    "understood=understand woke=wake woken=wake wore=wear worn=wear won=win withdrew=withdraw withdrawn=withdraw "
    "wrote=write written=write "
    "children=child men=man women=woman people=person feet=foot teeth=tooth mice=mouse geese=goose wives=wife "
    "knives=knife shelves=shelf wolves=wolf halves=half ";

static const struct {
    unsigned mark;
    const char *words;
} english_marks[] = {
    {HIPPO_WORD_BOTH, "we our "},
    {HIPPO_WORD_TIME,
     "yesterday today tonight tomorrow ago last next since recent recently weekend week weeks month months "
     "year years monday tuesday wednesday thursday friday saturday sunday "},
    {HIPPO_WORD_CHATTER,
     "hi hello hey bye goodbye thanks thank ok okay yes yeah yep nope sure oh wow haha lol sorry great good nice "
     "cool awesome amazing fine glad really totally definitely well "},
    {HIPPO_WORD_TALK, "say said tell told talk talked talking speak spoke discuss discussed discussing mention "
                      "mentioned ask asked chat chatted remember recall remind "},
    {HIPPO_WORD_VAGUE, "kind kinds type types sort thing things describe know "},
    {HIPPO_WORD_ASKS,
     "what which who whom whose when where why how is are was were do does did can could would should tell remind "
     "recall list name describe summarize summarise "},
};

/* What people tell of their lives, they later correct in other words: "I live in", then "I moved to". */
static const char *const topics[] = {
    "live lives living lived move moved moving relocate relocated reside address ",
    "work works working job employer employed hired quit resigned career ",
    "drive drives car vehicle ",
    "married marry wife husband spouse divorced engaged partner ",
    "study studying university college degree ",
    "diet eat vegan vegetarian ",
};

enum { SLOTS = 4096 };

static hippo_word slots[SLOTS];
static pthread_once_t filled = PTHREAD_ONCE_INIT;

/* The first slot from `at` that holds `word` or is empty. */
static hippo_word *probe(hippo_str word, size_t at) {
    while (slots[at % SLOTS].word.len && !hippo_str_equal(slots[at % SLOTS].word, word)) at++;
    return &slots[at % SLOTS];
}

static hippo_word *slot_of(hippo_language language, hippo_str word) {
    hippo_word *slot = probe(word, hippo_hash(word, 0));
    while (slot->word.len && slot->language != language) slot = probe(word, (size_t)(slot - slots) + 1);
    return slot;
}

static void add_list(size_t language, const char *list, unsigned marks, const char *related) {
    for (const char *at = list; at && *at; at += strcspn(at, " ") + 1) {
        hippo_str word = {at, strcspn(at, " =")};
        hippo_word *slot = slot_of((hippo_language)language, word);
        if (!slot->word.len) *slot = (hippo_word){.word = word, .base = word, .language = (hippo_language)language};
        if (at[word.len] == '=') slot->base = (hippo_str){at + word.len + 1, strcspn(at + word.len + 1, " ")};
        if (related) slot->related = related;
        slot->marks |= (uint16_t)marks;
    }
}

static void fill(void) {
    for (size_t i = 0; i < HIPPO_COUNT(languages); i++) {
        const unsigned pronoun = HIPPO_WORD_FUNCTION | HIPPO_WORD_DOUBTFUL;
        add_list(i, languages[i].function, HIPPO_WORD_FUNCTION, NULL);
        add_list(i, languages[i].doubtful, HIPPO_WORD_FUNCTION | HIPPO_WORD_DOUBTFUL, NULL);
        add_list(i, languages[i].first, pronoun | HIPPO_WORD_FIRST, NULL);
        add_list(i, languages[i].second, pronoun | HIPPO_WORD_SECOND, NULL);
        add_list(i, languages[i].change, HIPPO_WORD_CHANGE, NULL);
        add_list(i, languages[i].yesterday, HIPPO_WORD_YESTERDAY, NULL);
    }
    add_list(HIPPO_ENGLISH, irregular, 0, NULL);
    for (size_t i = 0; i < HIPPO_COUNT(english_marks); i++) {
        add_list(HIPPO_ENGLISH, english_marks[i].words, english_marks[i].mark, NULL);
    }
    for (size_t i = 0; i < HIPPO_COUNT(topics); i++) add_list(HIPPO_ENGLISH, topics[i], 0, topics[i]);
}

const hippo_word *hippo_word_next(hippo_str word, const hippo_word *previous) {
    pthread_once(&filled, fill);
    const hippo_word *slot = probe(word, previous ? (size_t)(previous - slots) + 1 : hippo_hash(word, 0));
    return slot->word.len ? slot : NULL;
}

hippo_word hippo_word_in(hippo_language language, hippo_str word) {
    pthread_once(&filled, fill);
    const hippo_word *slot = slot_of(language, word);
    return slot->word.len ? *slot : (hippo_word){.word = word, .base = word, .language = language};
}

const char *hippo_language_name(hippo_language language) {
    return language < HIPPO_COUNT(languages) ? languages[language].name : NULL;
}

bool hippo_language_named(const char *name, hippo_language *out) {
    for (size_t i = 0; i < HIPPO_COUNT(languages); i++) {
        if (strcasecmp(name, languages[i].name) != 0) continue;
        *out = (hippo_language)i;
        return true;
    }
    return false;
}

hippo_language hippo_language_of(int32_t point, hippo_language chosen) {
    unsigned script = LATIN;
    for (size_t i = 0; point >= blocks[0].first && i < HIPPO_COUNT(blocks); i++) {
        if (point >= blocks[i].first && point <= blocks[i].last) script = blocks[i].script;
    }
    if (languages[chosen].scripts & script) return chosen;
    if (script == HEBREW) return HIPPO_ENGLISH; /* which leaves it whole: most such text is not Yiddish */
    hippo_language usual = 0;
    while (!(languages[usual].scripts & script)) usual++;
    return usual;
}
