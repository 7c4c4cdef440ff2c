#include "memory/retrieval/english.h"

enum { LONGEST_WORD = 12 };

/* Function words. "will" and "may" are left out, being names too. */
static const char stop_words[] =
    " a an the this that these those some any each every all both either neither no other another such own same"
    " i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers"
    " herself it its itself they them their theirs themselves"
    " what which who whom whose when where why how"
    " am is are was were be been being have has had having do does did doing done"
    " can cannot could shall should would might must"
    " about above after against along among around as at before below between by down during for from in into of off"
    " on onto out over through to toward towards under until up upon with within without"
    " and or but nor so if then than because while although though whether"
    " not also too very just only again ever here there now more most much many please ";

/* Forms that are as often another word (left, saw, rose, bit, ground) are left out. */
static const char irregular[] =
    " ate=eat eaten=eat became=become began=begin begun=begin bent=bend bitten=bite blew=blow blown=blow broke=break"
    " broken=break bred=breed brought=bring built=build burnt=burn bought=buy caught=catch chose=choose chosen=choose"
    " came=come dealt=deal dug=dig drew=draw drawn=draw dreamt=dream drank=drink drunk=drink drove=drive driven=drive"
    " fell=fall fallen=fall fed=feed felt=feel fought=fight found=find fled=flee flew=fly flown=fly forgot=forget"
    " forgotten=forget forgave=forgive forgiven=forgive froze=freeze frozen=freeze got=get gotten=get gave=give"
    " given=give went=go gone=go goes=go grew=grow grown=grow hung=hang heard=hear hid=hide hidden=hide held=hold"
    " kept=keep knew=know known=know led=lead learnt=learn lent=lend lost=lose made=make meant=mean met=meet paid=pay"
    " overcame=overcome rode=ride ridden=ride rang=ring risen=rise ran=run said=say seen=see sought=seek sold=sell"
    " sent=send shook=shake shaken=shake shown=show sang=sing sung=sing sank=sink sunk=sink slept=sleep spoke=speak"
    " spoken=speak spent=spend stood=stand stole=steal stolen=steal stuck=stick struck=strike swam=swim swum=swim"
    " took=take taken=take taught=teach tore=tear torn=tear told=tell thought=think threw=throw thrown=throw"
    " understood=understand woke=wake woken=wake wore=wear worn=wear won=win withdrew=withdraw withdrawn=withdraw"
    " wrote=write written=write"
    " children=child men=man women=woman people=person feet=foot teeth=tooth mice=mouse geese=goose wives=wife"
    " knives=knife shelves=shelf wolves=wolf halves=half ";

/* What follows " WORD" and `end` in `list`, or NULL. */
static const char *find(const char *list, hippo_str word, char end) {
    if (word.len > LONGEST_WORD) return NULL;
    char needle[LONGEST_WORD + 3] = " ";
    memcpy(needle + 1, word.data, word.len);
    needle[word.len + 1] = end;
    const char *at = strstr(list, needle);
    return at ? at + word.len + 2 : NULL;
}

bool hippo_english_is_stop_word(hippo_str word) {
    return find(stop_words, word, ' ') != NULL;
}

hippo_str hippo_english_base_form(hippo_str word) {
    const char *base = find(irregular, word, '=');
    return base ? (hippo_str){base, strcspn(base, " ")} : word;
}

bool hippo_english_is_first_person(hippo_str term) {
    return term.len <= 3 && find(" i me my we our ", term, ' ');
}

bool hippo_english_tells_time(hippo_str term) {
    return find(" yesterday today tonight tomorrow ago last next sinc recent weekend week month year monday tuesday"
                " wednesday thursday friday saturday sunday ",
                term, ' ');
}
