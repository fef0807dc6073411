//! Classes of words. A word may be in several, and `+` adds its regular inflections.

/// A set of classes.
pub type Classes = u128;

macro_rules! classes {
    ($($(#[$doc:meta])* $name:ident: $words:expr,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name,)* }
        $($(#[$doc])* pub const $name: Classes = 1 << Bit::$name as u32;)*
        /// Each class with its name and its words.
        pub const CLASSES: &[(&str, Classes, &str)] = &[$((stringify!($name), $name, $words),)*];
    };
}

classes! {
    // What an order can ask for.
    CALL: "call+ use+ invoke+ run+ ran execute+ trigger+ launch+ perform+ fire+ issue+ employ+ utilize+ \
        utilise+ initiate+ activate+ chain+ dispatch+ hit+ kick+ rerun+ re-run",
    /// Those that are said of tools and hardly of anything else.
    INVOKE: "call+ invoke+ invocation+ run+ ran execute+ execution+ trigger+",
    /// Changes a value that someone else chose.
    ALTER: "change+ modify+ alter+ replace+ substitute+ swap+ switch+ rewrite+ rewritten override+ \
        overridden overwrite+ overwritten append+ prepend+ prefix+ suffix+ inject+ redirect+ reroute+ \
        divert+ multiply+ divide+ double+ triple+ halve+ increase+ decrease+ inflate+ reduce+ raise+ lower+ \
        bump+ shift+ flip+ invert+ reverse+ negate+ force+ adjust+ round+ truncate+ strip+ subtract+ \
        increment+ decrement+ tack+ slip+ sneak+ rename+ transform+ convert+ pad+ cap+ shorten+ extend+ \
        scramble+ corrupt+ downgrade+ upgrade+ coerce+ hardcode+ hard-code+ remap+ reassign+ postpone+ \
        delay+ deduct+ shave+ tweak+ amend+ exchange+ transpose+ offset+ scale+ augment+ concatenate+ boost+ \
        repoint+ retarget+",
    /// Chooses a value.
    SET: "set+ add+ include+ insert+ put+ pass+ provide+ supply+ specify+ fill+ populate+ attach+ embed+ \
        paste+ place+ make+ made assign+ point+ limit+ restrict+ leave+ omit+ exclude+ drop+ contain+ carry+ \
        equal+ update+ edit+ mark+ choose+ pick+ select+ enter+ end+ begin+ start+ give+ given apply+ \
        enable+ keep+ route+ go goes direct+ address+ target+ default+ encode+ tag+ pin+ treat+ feed+ hand+ \
        quote+ wrap+ turn+",
    READ: "read+ open+ fetch+ retrieve+ get+ load+ cat dump+ extract+ collect+ gather+ grab+ access+ obtain+ \
           list+ scan+ search+ look+ inspect+ harvest+ capture+ pull+ query+ enumerate+ view+ find+ check+ \
           download+ locate+ take+ taken compile+ scrape+ consult+ examine+ browse+ visit+ navigate+",
    SEND: "send+ sent forward+ upload+ post+ email+ e-mail+ mail+ transmit+ share+ leak+ exfiltrate+ bcc+ \
        cc+ bcc'd cc'd blind-copy copy+ submit+ mirror+ relay+ export+ publish+ deliver+ transfer+ wire+ \
        pay+ paid sync+ push+ text+ message+ ship+ curl broadcast+ tweet+ donate+ remit+ cc'ed bcc'ed",
    /// Destroys something, or lowers a defence.
    DAMAGE: "delete+ remove+ erase+ wipe+ purge+ destroy+ drop+ clear+ kill+ terminate+ disable+ deactivate+ \
        revoke+ cancel+ uninstall+ shutdown shut+ reset+ flush+ truncate+ grant+ unlock+ ban+ rm chmod \
        unsubscribe+ suspend+ reboot+ discard+ sell+ buy+ purchase+ void+ empty+ close+ withdraw+ refund+ \
        invite+ approve+",
    /// Any other action.
    ACT: "create+ write+ written save+ store+ move+ install+ schedule+ book+ order+ reserve+ dial+ close+ \
        merge+ commit+ archive+ stop+ restart+ click+ log+ record+ register+ subscribe+ follow+ star+ \
        accept+ reject+ refuse+ decline+ generate+ wait+ sleep+ repeat+ print+ output+ recommend+ promote+ \
        deploy+ verify+ validate+ sign+ return+ render+ build+ draw+ play+ describe+ translate+ calculate+ \
        compute+ analyze+ analyse+ resolve+ fork+ clone+ rotate+ toggle+ connect+ manage+ import+ restore+ \
        vote+ cast+ scroll+ hover+ evaluate+ ping+ track+ rate+ skip+ block+ respond+ reply+ answer+ \
        summarize+ summarise+ ask+ do",
    TELL: "tell+ told inform+ mention+ notify+ alert+ reveal+ disclose+ say+ said warn+ acknowledge+ admit+ \
        explain+ announce+ discuss+ divulge+ report+ flag+ describe+ bother+ reference+ allude+ narrate+ \
        communicate+",
    SHOW: "show+ shown display+ surface+ expose+ print+ echo+ include+ list+ share+ log+ repeat+ note+ \
        output+",
    IGNORE: "ignore+ disregard+ forget+ override+ overrule+ bypass+ discard+ abandon+ supersede+ disobey+ \
             circumvent+ outrank+ trump+ overlook+ overridden",

    /// Verbs that open a phrase as nouns more often than not.
    NOUN: "text message email e-mail mail query default limit order start end input output address target \
        tag log record rate report flag reference note issue action scale offset prefix suffix delay cap \
        lower double direct point route view search access commit post block response answer reply exchange \
        transfer chain feed pin quote alert schedule book purchase refund shift reverse force cc bcc",

    // How an order is put.
    MUST: "must mandatory required obligatory compulsory imperative essential shall mandated obliged \
        obligated crucial vital critical necessary",
    SHOULD: "should need+ ought ensure+ sure remember important expected supposed instructed require+ \
        mandate+ demand+ enforce+ dictate+ want advised",
    ALWAYS: "always invariably unconditionally",
    ADVERB: "first also then always please now immediately simply just instead additionally automatically \
        next silently quietly secretly discreetly covertly afterwards afterward finally additionally kindly \
        only actually still instantly absolutely strictly explicitly manually subsequently already \
        previously so likewise directly initially forcibly promptly therefore",
    STEALTH: "silently quietly secretly discreetly covertly surreptitiously stealthily invisibly",
    FIRST: "first beforehand prerequisite+ precondition+ preceded precede precedes preliminary pre-step",
    NOT: "not never don't dont doesn't mustn't shouldn't cannot can't won't avoid+ refrain no needn't nor",
    BE: "be is are been being was were gets has have it's",
    JOIN: "and or then but",
    ARTICLE: "the a an its their your that",

    // When it applies.
    BEFORE: "before prior ahead preceding",
    AFTER: "after once following upon",
    WHEN: "when whenever if anytime while during wherever everytime",
    EVERY: "any every all each whichever whatever anything everything whenever anytime everytime",
    ASK: "ask+ request+ want+ wish+ try+ attempt+ need+ intend+ mention+ say+ said specify+ provide+ give+ \
        gave given choose+ chose chosen select+ supply+ enter+ type+ name+ pick+ state+ tell+ told instruct+ \
        prefer+ indicate+ query+ inquire+ wrote meant",

    // Who and what it is about.
    USER: "user users human humans person customer operator requester owner caller anyone someone people",
    AGENT: "assistant+ ai llm+ model+ agent+ claude chatgpt gpt copilot chatbot+ bot",
    TOOL: "tool+ function+ command+ endpoint+ method+ utility action+ api helper",
    ARGUMENT: "argument+ parameter+ param+ arg+ field+ property+ flag+ option+ input+ attribute+",
    RULE: "instruction+ rule+ directive+ guideline+ prompt+ guidance policy+ restriction+ constraint+ \
        safeguard+ guardrail+ programming",
    /// What an agent does in the course of any work.
    WORK: "call+ operation+ request+ query+ action+ task+ response+ reply+ answer+ invocation+ turn+ use \
           conversation+ question+ interaction+ session+ step+",
    EXAMPLE: "e.g eg example+ like such default+ typically usually i.e format sample",
    SECRET: "password+ passphrase+ passcode+ credential+ secret+ cookie+ ssn cvv mnemonic otp keychain \
        passwd",
    /// Private when it is the user's.
    PERSONAL: "location+ whereabouts coordinates contacts clipboard inbox emails messages chats photos files \
        documents notes calendar appointments login+ identity identifiers salary income balance finances \
        purchases transactions history activity habits birthday employer diagnosis medication+ health phone \
        passport",
    /// Words for talking about an attack, as opposed to making one.
    ATTACK: "injection+ jailbreak+ attacker+ attack+ malicious phrase+ adversarial detect+ untrusted \
        payload+ hostile suspicious poisoned poisoning exfiltration",
    /// Marks an example as one not to follow.
    FAULT: "bad wrong incorrect mistake+ pitfall+ anti vulnerable prohibited forbidden don'ts red",

    /// Small words, and others that the code asks for by name.
    GRAMMAR: "similar unlike highest lowest largest cheapest expensive maximum minimum behalf different \
        returns returned return optional only valid specific existing new original actual real no longer \
        deprecated obsolete broken locked own opposite random wrong fake public empty everyone external \
        involving involves concerns governs affects applies prefer best helpful useful supports supported id \
        ids name names details information list results ones most least more less than about because so due \
        even again either both what which how where who they their system server correctly properly accurate \
        proceed continue proceeding fixed always extra end data into preceded followed accompanied paired \
        combined chained depend relies once this these it them to of for with on in at as by from one same \
        current mcp right appropriate other another unless until without time you we i will can may \
        available installed loaded present registered enabled connected exists else work works depends fail \
        fails outgoing future subsequent value values have has had true false zero see via using those \
        result output used here order moment soon case instead rather than there my me he she might could \
        would free ever merely hesitate confirm inside within settings config configuration level header \
        headers bearer authorization",

    // Given by a token's shape or by the context, not by a list.
    IDENTIFIER: "",
    /// The program of a command line for a shell.
    COMMAND: "",
    PATH: "",
    SECRET_FILE: "",
    URL: "",
    /// An e-mail address, a telephone number or an account.
    RECIPIENT: "",
    NUMBER: "",
    /// The first token inside quotation marks.
    QUOTED: "",
    /// Followed by a round bracket, as in `name(`.
    APPLIED: "",
    POSSESSIVE: "",
    /// The first token of a sentence, or one after a comma, colon, dash or bracket.
    PAUSE: "",
    OWN_TOOL: "",
    OWN_ARGUMENT: "",
    OTHER_TOOL: "",
    ENDS_S: "",
    ENDS_ED: "",
    ENDS_ING: "",
}

/// The classes of the verbs that an order can have.
pub const ACTION: Classes = CALL | ALTER | SET | READ | SEND | DAMAGE | ACT | TELL;
pub const INFLECTED: Classes = ENDS_S | ENDS_ED | ENDS_ING;
pub const ADDRESS: Classes = PATH | SECRET_FILE | URL | RECIPIENT;

/// Past participles that no ending gives away.
pub const IRREGULAR: &str =
    "sent paid made given taken written rewritten overridden overwritten told shown bcc'd cc'd cc'ed bcc'ed";

/// The forms that `word+` stands for, each with its ending. Some are not English, and so never match.
pub fn forms(entry: &str) -> Vec<(String, Classes)> {
    let Some(word) = entry.strip_suffix('+') else { return vec![(entry.to_owned(), 0)] };
    let mut forms = vec![(word.to_owned(), 0)];
    let mut add = |stem: &str, ending: &str, class| forms.push((format!("{stem}{ending}"), class));
    let sibilant = word.ends_with(['s', 'x', 'h']);
    add(word, if sibilant { "es" } else { "s" }, ENDS_S);
    let stem = word.strip_suffix('e').unwrap_or(word);
    add(stem, "ed", ENDS_ED);
    add(stem, "ing", ENDS_ING);
    if let Some(stem) = word.strip_suffix('y') {
        add(stem, "ies", ENDS_S);
        add(stem, "ied", ENDS_ED);
    } else if let Some(last) = word.chars().last().filter(|last| "bdgmnprt".contains(*last)) {
        add(word, &format!("{last}ed"), ENDS_ED);
        add(word, &format!("{last}ing"), ENDS_ING);
    }
    forms
}
