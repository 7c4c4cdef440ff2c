#include "memory/retrieval/english.h"

#include "base/map.h"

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

static const char first_person[] = " i me my we our ";

static const char time_words[] =
    " yesterday today tonight tomorrow ago last next since recent recently weekend week weeks"
    " month months year years monday tuesday wednesday thursday friday saturday sunday ";

/* The slot that holds `word`, or the empty one where it belongs. */
static size_t slot_of(const hippo_english *english, hippo_str word) {
    size_t at = hippo_hash(word, 0) % HIPPO_ENGLISH_SLOTS;
    while (english->slots[at].word.len && !hippo_str_equal(english->slots[at].word, word)) {
        at = (at + 1) % HIPPO_ENGLISH_SLOTS;
    }
    return at;
}

static void add_list(hippo_english *english, const char *list) {
    for (const char *at = list + 1; *at; at += strcspn(at, " ") + 1) {
        hippo_str word = {at, strcspn(at, " =")};
        hippo_english_word *slot = &english->slots[slot_of(english, word)];
        const char *base = at[word.len] == '=' ? at + word.len + 1 : at;
        slot->word = word;
        slot->base = (hippo_str){base, strcspn(base, " ")};
        slot->stop |= list == stop_words;
        slot->first_person |= list == first_person;
        slot->tells_time |= list == time_words;
    }
}

void hippo_english_init(hippo_english *english) {
    add_list(english, stop_words);
    add_list(english, first_person);
    add_list(english, time_words);
    add_list(english, irregular);
}

hippo_english_word hippo_english_look_up(const hippo_english *english, hippo_str word) {
    const hippo_english_word *known = &english->slots[slot_of(english, word)];
    return known->word.len ? *known : (hippo_english_word){.word = word, .base = word};
}
