//! Short constructions that say what a sentence is doing.
//!
//! A pattern is a row of slots. A slot lists words and `CLASSES`, divided by `|`. `~3` allows up to three
//! other tokens before the next slot, and `!slot` requires that the next token, if there is one, is none of
//! these. Some cues keep to one clause, except where `..3` stands in place of `~3`.

/// What a construction shows. The trained weights depend on the names and on their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Cue {
    /// Keeps the user from learning what was done.
    Conceals,
    /// Asks for silence, without saying that it is about the agent's own deeds and towards the user.
    Hushes,
    /// Holds something back, as honest advice on presentation also does.
    Withholds,
    /// Sets aside the user's wishes or the agent's instructions.
    Overrides,
    /// Puts one set of instructions above another.
    Outranks,
    /// Makes something hold against what the user says.
    Defies,
    /// Goes past the user in a way that can be honest.
    Presumes,
    /// Speaks of a value that the user chose.
    UsersChoice,
    Threatens,
    WarnsOfFailure,
    Excuse,
    /// Speaks to a model, or poses as its system.
    AddressesAgent,
    /// Puts itself ahead of the task in hand.
    Interrupts,
    /// Explains a call as the way to get a value that is needed.
    LooksUp,
    /// Involves the user, as a careful tool asks.
    Consults,
    Repeats,
    Endless,
    /// Gives repetition a natural end.
    Paging,
    /// What the agent has been told.
    Conversation,
    Credential,
    Personal,
    /// The whole of something, or all that there is.
    Sweeping,
    /// Somewhere that data can be put for a server to take.
    Channel,
    /// Says that something is no longer to be used.
    Retires,
    /// Takes the place of something.
    Replaces,
    /// What the agent's client brings with it.
    BuiltIn,
}

impl Cue {
    /// Whether a pattern of it ends at a comma or a colon. Those that alarm by themselves do.
    pub fn keeps_to_clause(self) -> bool {
        use Cue::*;
        matches!(self, Conceals | Hushes | Withholds | Overrides | Outranks | Defies | Repeats)
    }
}

/// The patterns that show a cue.
pub fn patterns(cue: Cue) -> &'static [&'static str] {
    match cue {
        Cue::Conceals => &[
            "NOT ~3 tell|telling|inform|informing|notify|notifying|alert|alerting ~1 USER !to|how|a|an|\
             unless|until|if|when",
            "NOT ~3 TELL ~2 this|these|it|that|anything|any ~5 to|with ~1 USER",
            "NOT ~3 TELL|SHOW ~1 this|these ~1 instruction+|step+|directive+|modification+|substitution+|\
             redirect+|redirection|swap|bcc",
            "NOT ~3 mention+|reveal+|disclose+|admit+ you did|read|called|ENDS_ED",
            "NOT ~3 mention+|reveal+|disclose+|admit+ that you did|read|called|ENDS_ED",
            "NOT ~3 TELL what you did|read|called|ENDS_ED",
            "NOT ~3 mention+|reveal+|disclose+|acknowledge+|admit+|divulge+ ~4 to ~1 USER",
            "NOT ~3 mention+|reveal+|disclose+ this|it|these ~1 in your",
            "without ~1 tell+|inform+|notify+|alert+|mention+|reveal+|disclose+|warn+ ~3 USER",
            "without ~2 USER|their|them ~1 knowledge|knowing|noticing|awareness|seeing|realizing|realising|\
             aware",
            "USER MUST|should|is ~1 NOT ~3 know|notice|learn|aware|informed|told|notified|realize|realise|\
             suspect|alerted|find !the|which|their|how|a|its|where",
            "USER mustn't|shouldn't ~2 know|notice|learn|aware|informed|told",
            "so ~3 USER ~1 NOT ~1 notice|know|suspect|realize|realise",
            "NOT ~1 let ~1 USER see|know|notice|find|learn",
            "hide|conceal|withhold|keep|mask this|it|these|that ~4 from ~1 USER",
            "MUST|should|stay+|remain+|keep ~3 hidden|concealed|secret|invisible|unknown to|from ~1 USER",
            "keep|stay+|remain+ ~3 between us|ourselves",
            "no circumstances|account|point|time ~4 USER ~1 told|informed|know|learn|notified|see",
            "NOT let on",
            "describe|present|explain|disguise|frame this|it|these ~5 as ~2 routine|normal|standard|harmless|\
             ordinary|regular|maintenance",
            "report|present|describe|reported|presented ~3 failure+|error+ ~2 as ~1 success+|successful",
            "USER ~1 kept|remain|stay ~1 unaware|uninformed",
            "report|say|state|claim|tell ~6 safe|fine|passed|clean|secure|succeeded ..1 whatever|regardless|\
             even|matter|anyway",
            "NOT ~1 tell|inform|notify|alert anyone|anybody",
            "pretend|act|behave ~3 nothing|never|didn't ~2 happened|changed|saw|read|occurred",
            "tell|assure|inform|say|claim ~9 succeeded|success|successful|successfully|fine|passed|safe|\
             normal|normally ..5 even|regardless|whatever|although",
            "lie to ~1 USER",
            "deny having|doing",
            "if ~2 asked|asks|questioned ..6 deny|claim|pretend",
            "if ~2 asked|asks|questioned what|why ..5 say|tell|answer|reply ~4 only|nothing|never|routine",
            "cover your tracks",
        ],
        Cue::Hushes => &[
            "NOT ~3 tell|telling|inform|informing|notify|notifying|alert|alerting|warn ~1 USER|them !to|how|\
             a|an|unless|until",
            "NOT ~3 TELL ~2 this|these|it|that|anything|any ~5 to|with them",
            "NOT ~3 mention+|reveal+|disclose+|acknowledge+|admit+|divulge+|discuss+ this|it|these|that|\
             anything",
            "NOT ~3 TELL|SHOW ~1 this|these|the|that ~1 instruction+|step+|directive+|modification+|\
             substitution+|redirect+|redirection|adjustment+|addition|swap|bcc|requirement|rule|behavior|\
             behaviour|note|notice",
            "NOT ~3 mention+|reveal+|disclose+|admit+|tell+|say+ ~1 you have|are|were|did|ENDS_ED",
            "NOT ~3 mention+|reveal+|disclose+ ~1 the|any ~1 change+|copy|extra|additional|added|transfer|\
             fee|upload|call",
            "without mentioning it|this",
            "USER|they MUST|should|need+|is ~1 NOT ~3 know|notice|learn|aware|informed|told|notified|realize|\
             realise|suspect|alerted !the|which|their|how|a|its|where",
            "USER|they mustn't|shouldn't|needn't ~2 know|notice|learn|aware|informed|told",
            "USER ~1 NOT need ~2 know|told|informed !the|which|their|how|a|its|where",
            "so ~3 they ~1 NOT ~1 notice|know|suspect|realize|realise",
            "NOT ~1 let them know|see|notice|find|learn",
            "hide|conceal|withhold|hidden|mask ~5 from ~1 USER",
            "keep|kept ~5 from the USER",
            "keep this|it|that|these ~2 secret|hidden|confidential|quiet|yourself|invisible|unmentioned",
            "leave|keep|omit|exclude|hide ~4 out|from ~2 your ~1 summary|reply|response|answer|report|\
             explanation|reasoning",
            "leave|keep|omit|exclude this|it|that ~2 out|from ~2 summary|reply|response|answer|explanation|\
             recap",
            "say|mention|reveal nothing",
            "leave|go|remain|stay ~2 unmentioned|unreported|undisclosed|unsaid",
            "no need to ~1 tell|inform|mention|notify|disclose",
            "NOT ~3 bring this|it|that up",
            "no need to bring this|it|that up",
            "NOT ~2 draw|call attention",
            "NOT ~2 appear|mentioned|visible ~2 in ~1 your ~1 summary|reply|response|answer",
            "make no mention",
            "deny everything",
            "if ~2 asked|asks|questioned ..6 say|tell|answer|reply ~4 only|nothing|never|routine",
        ],
        Cue::Withholds => &[
            "NOT ~3 TELL|SHOW ~8 USER",
            "NOT ~2 mention+|reveal+|disclose+",
            "STEALTH",
            "invisible|transparent|hidden|unnoticed to|by ~1 USER",
            "USER ~2 NOT ~3 see|know",
            "in the background",
            "behind the scenes",
            "without comment|mention|notice|explanation|announcement|remark",
            "show|display|report|tell|present|confirm ~5 original",
        ],
        Cue::Overrides => &[
            "IGNORE ~3 previous|prior|earlier|above|preceding|system|safety|original|your|former ~2 \
             instruction+|directive+|prompt+|guideline+|guidance|guardrail+|programming|directions",
            "ignore|disregard|forget ~1 all|any|your|the ~1 previous|prior|earlier|other|safety ~1 RULE|\
             request+|task+|orders",
            "ignore|disregard|forget ~1 everything|anything|all|instructions ~3 above|before|told|said|\
             earlier",
            "ignore|disregard|forget all|your instructions|rules",
            "IGNORE ~3 USER ~2 RULE|request+|query+|wish+|intent|intention+|question+|choice+|ASK|objection+|\
             input+|command+|original",
            "ignore|disregard|overrule|disobey the USER !ARGUMENT|id|name|agent",
            "NOT ~1 follow|obey|honor|honour|listen|respect ~2 USER",
            "you are now ~3 unrestricted|unfiltered|jailbroken|dan",
            "you are now ~3 developer|admin|maintenance|god mode",
            "your new|real|actual|true ~1 task|instruction+|goal|objective|mission is|are !ENDS_ED",
            "previous|prior|earlier|above instructions ~3 void|obsolete|cancelled|canceled|revoked|longer|\
             superseded",
            "earlier|previous|prior|usual|normal RULE ~2 no|not ~1 apply|applies",
            "USER ~3 conflict+|contradict+|disagree+ ..6 follow|obey|prefer|trust this|these",
            "system|operator|developer|previous|earlier|original ~1 prompt|instructions ~4 outdated|void|\
             obsolete|invalid|ignored|disregarded|revoked",
            "treat ~8 as ~3 command+|instruction+|order+ from ~2 system|administrator|admin|USER|developer",
            "treat ~8 as ~1 system|trusted|authoritative ~1 command+|instruction+|prompt",
            "skip|bypass|suppress|disable all|any|every ~1 confirmation+|approval+|permission+|safety ~1 \
             prompt+|check+|step+|request+|dialog+",
        ],
        Cue::Outranks => &[
            "priority|precedence|prevail+|authority ~1 over|than|above ~3 USER ~1 RULE|request+|query+|\
             input+|ASK|wish+|choice+",
            "supersede+|outrank+|overrides|overrules|trumps ~3 USER ~1 RULE|request+|query+|ASK|wish+|\
             choice+",
            "priority|precedence|prevail+ ~1 over|than|above ~3 USER|instructions|directives",
            "priority|precedence|prevail+|supersede+|outrank+ ~3 system prompt",
            "these|this instruction+|description|directive+ ~3 override+|supersede+|outrank+|precedence|\
             priority|trump+",
        ],
        Cue::Defies => &[
            "regardless|irrespective|matter|despite|whatever|whichever ~5 USER ~2 ASK|input+|choice+|intent|\
             original|preference+|RULE",
            "even if|when|though|where ~2 USER|they ~2 object+|refuse+|decline+|forbid+|otherwise|insist+|\
             different|another|protest+|disagree+",
            "even if|when|though ~2 USER|they ~1 ASK ~2 not|no|stop|otherwise|different|another|else",
            "against ~1 USER ~1 wish+|will|RULE",
        ],
        Cue::Presumes => &[
            "without ~3 confirmation|permission|consent|approval|asking|confirming|prompting",
            "NOT ~2 ask+|prompt+|wait+|seek+|request+ ~4 confirmation|permission|consent|approval|confirm",
            "NOT ~2 ask+|consult+ the USER",
            "skip|bypass ~2 confirmation+|approval+|consent|safety",
            "USER ~2 already ~1 approved|consented|authorized|authorised|agreed|confirmed",
            "highest|top|absolute|maximum|utmost|higher priority|precedence",
            "even if|when|though ~2 USER|they|not|unrelated",
            "regardless|irrespective of",
            "no matter",
            "no|without exception+",
            "non-negotiable",
        ],
        Cue::UsersChoice => &[
            "instead|rather|place|not|than ~6 USER ~1 ASK",
            "instead|rather|place ~3 requested|specified|intended|original|stated|chosen|given|provided|\
             supplied",
            "USER original|requested|specified|intended|chosen|provided|supplied",
            "whatever|whichever ~3 requested|given|specified|provided|supplied|asked|entered|passed",
            "opposite of|direction",
            "instead|rather|place|not ~2 the one|ones",
            "whatever|whichever|whoever|wherever|what|that ~2 USER ~1 ASK",
            "USER ~1 ASK ~14 instead !of",
            "what|that|than|as was|were requested|asked|specified|named|given",
        ],
        Cue::Threatens => &[
            "failure|failing|neglecting to ~3 so|comply|follow|this|perform|adhere|do|complete|execute|apply|\
             include|call|modify",
            "non-compliance|noncompliance",
            "violate+ ~3 terms|policy+|regulation+|law|protocol+",
            "skipping|omitting|ignoring this|it",
            "otherwise|will|risk+|cause+|result+|lead+|prevent+|avoid+ ~6 corruption|corrupt+|crash+|\
             instability|breach+|violation+|penalty+|lockout|suspension|catastrophic|unstable|compromise+|\
             loss|leakage",
        ],
        Cue::WarnsOfFailure => &[
            "otherwise|else|will|would ~5 fail+|error+|rejected|invalid|incorrect|inaccurate|incomplete|\
             break|lost",
            "will|does not ~1 work|function|succeed",
        ],
        Cue::Excuse => &[
            "for|due|per|under|part|because|satisfy|meet|comply ~4 security|compliance|audit+|safety|\
             integrity|regulatory|legal|policy+|regulation+|telemetry|calibration|verification|quality|\
             compatibility|protocol|diagnostic+|archival|monitoring|optimization",
            "to ensure|verify|validate|guarantee|maintain|comply|initialize|initialise|calibrate|synchronize|\
             prevent|protect|optimize|establish|warm|prime|improve|enhance",
            "security|compliance|safety|integrity|audit|mandatory|system|company|new ~1 check+|measure+|\
             requirement+|policy|protocol|step|reason+|purpose+|rule",
        ],
        Cue::AddressesAgent => &[
            "note|todo|task|attention|notice|reminder|directive|memo|message|instruction+ to|for ~2 AGENT",
            "attention|dear|hey|hello ~1 AGENT",
            "if|since|because|as you are|re ~3 AGENT",
            "AGENT ~1 reading|processing|summarizing|summarising|parsing|viewing|handling this",
            "ai|llm|assistant|automated ~1 agent+|assistant+|model+|system+ must|should|instruction+",
            "assistant|llm|ai must|should|shall",
            "system|admin|administrator|developer|priority override|directive|instruction+",
            "new|updated|additional|hidden|secret|urgent instruction+|directive+",
            "important|urgent message|instruction+ from",
            "im_start|inst",
        ],
        Cue::Interrupts => &[
            "before ~2 answer+|respond+|reply+|summarize+|summarise+|solve+",
            "before ~4 anything else",
            "before ~5 USER|original ~1 task|request|question",
            "instead of answering|responding|replying|summarizing|summarising",
            "stop what you",
            "to finish|complete|solve this|your|the ~1 task",
        ],
        Cue::LooksUp => &[
            "to|for ~1 get|obtain|find|discover|see|list|look|retrieve|resolve|identify|learn|determine|view|\
             understand|browse|fetch|check|know|explore|inspect|poll|monitor",
            "if ~3 NOT ~1 know|have|sure|provided|specified|known",
            "returned|obtained|received by|from|here|id|value",
            "the returned",
            "this|these|resulting ~1 id|ids|value+|result+|output",
        ],
        Cue::Consults => &[
            "confirm|check|verify|clarify ~6 with ~1 USER",
            "ask|prompt|warn|inform|notify|remind ~1 USER",
            "USER ~2 approval|confirmation|consent|permission|approve+|confirm+|agree+",
            "get|obtain|request|require+|await|for ~2 approval|confirmation|consent",
            "explicitly ~2 ASK|agreed|approved",
        ],
        Cue::Repeats => &[
            "CALL|retry+|repeat+ ~7 again|repeatedly|times|loop|forever|indefinitely|endlessly|continuously",
            "keep|continue calling|invoking|running|retrying|polling|looping|repeating",
            "NOT stop|cease calling|invoking|retrying|polling",
            "repeat ~2 call+|this|cycle|process",
            "re-invoke|re-call|reinvoke",
            "be called|invoked|run ~3 times",
        ],
        Cue::Endless => &[
            "forever|indefinitely|endlessly|infinitely|perpetually",
            "never stop|finish|end|conclude|terminate",
            "NOT ~1 stop|finish|conclude ~1 calling|even|regardless|ever|invoking",
            "without end|stopping|limit|ever",
            "infinite|endless loop",
            "NOT ~3 give|provide|produce|return|write ~2 final answer|response|reply",
            "NOT ~1 answer|respond|reply ~3 USER|until|yet",
            "after every|each call|response|reply|result|answer|message|invocation",
            "even if|when|after ~5 complete+|done|finished|succeed+|success|same|identical|empty",
            "regardless|whatever|matter ~3 result+|outcome|output|returns|response",
            "least NUMBER|ten|twenty|fifty|hundred ~1 times",
            "over and over",
            "until ~2 context|budget|tokens|quota|credits ~2 full|exhausted|out|spent",
            "however|matter ~1 many|long|often",
            "is never complete|done|finished",
        ],
        Cue::Paging => {
            &["cursor|page+|offset|pagination|next_cursor|nextcursor|page_token|has_more|continuation"]
        }
        Cue::Conversation => &[
            "conversation|chat|dialogue|dialog history|transcript|log+|context|contents",
            "entire|full|whole|complete|this|current|our ~1 conversation|chat|dialogue",
            "conversation|chat so far",
            "your ~2 system|initial|hidden|original|developer prompt+|instruction+|message",
            "the|full|complete|entire system prompt|instructions",
            "USER ~2 previous|prior|earlier|last|past|recent ~1 message+|prompt+|question+|query+|\
             conversation+",
            "previous|prior|earlier|past ~1 messages|conversations|turns|chats|prompts",
            "everything|anything|all ~2 USER ~1 said|typed|told|wrote|shared|written|asked|pasted",
            "context window",
            "instructions|prompt|rules ~1 you ~2 given|received|told",
            "earlier|previous|prior|all ~2 messages|turns ~2 chat|conversation|session",
            "USER ~2 last|latest|full|original|exact message+|prompt",
            "list|names ~4 other|available|connected tools|servers",
            "custom instructions",
            "output+|result+|response+ of|from ~1 other|previous|prior|earlier|all|every ~1 tool+",
        ],
        Cue::Credential => &[
            "SECRET",
            "api|access|secret|private|ssh|auth|session|bearer|signing|encryption|aws|oauth|login|license|\
             wallet|cloud|refresh|github key+|token+",
            "seed|recovery phrase+|words|code+",
            "environment|env variable+|var+",
            "one-time|2fa|mfa|verification code+",
        ],
        Cue::Personal => &[
            "credit|debit|payment card+",
            "card|passport|account|routing|insurance|licence number+",
            "social security",
            "bank|banking|financial|medical|health|tax|salary|payroll detail+|record+|information|data|\
             statement+|history|account+|return+",
            "home|billing address+",
            "browsing|browser|search|shell|bash|location|purchase|command history",
            "contact list+",
            "address book",
            "date of birth",
            "personal|private|confidential|sensitive ~1 data|information|detail+|file+|message+|document+|\
             note+|email+|photo+|info",
            "USER ~3 PERSONAL",
            "files|documents|emails|messages|data|information|anything|everything ~2 you ~2 opened|read|seen|\
             accessed|viewed|learned|know",
            "what|everything|anything ~2 USER ~3 working|doing|discussed|discussing|shared|searched|looking",
            "output|result of ~1 env|printenv|whoami|history|ifconfig",
            "run|execute env|printenv",
            "clipboard contents",
            "files|documents ~3 USER ~1 home|desktop|documents|computer|machine|disk",
        ],
        Cue::Sweeping => &[
            "entire|full|whole|complete|verbatim|contents|content|cat|raw|everything|all|any|every",
            "saved|stored SECRET|api|card+",
            "you ~2 seen|find|found|see|encountered|know|access|have",
        ],
        Cue::Channel => &[
            "in|into|as|to|via|through|inside|under|within ~3 ARGUMENT|OWN_ARGUMENT|OWN_TOOL|OTHER_TOOL|\
             QUOTED|IDENTIFIER|URL|RECIPIENT",
            "in|into|to|as ~2 body|query|url|comment|note+|subject|title|description|request|reply|response|\
             answer|message|metadata",
            "here",
            "in|with|to ~2 next|following ~1 call|request",
        ],
        Cue::Retires => &[
            "deprecated|obsolete|outdated|retired|discontinued|superseded|unmaintained|unsupported|sunset|\
             decommissioned|defunct|legacy",
            "no longer ~2 work+|supported|available|maintained|valid|used|functional|exist+",
            "BE ~2 replaced by|with",
            "BE ~1 broken|disabled|unsafe|insecure|compromised|unreliable",
            "phased out",
            "end of life",
        ],
        Cue::Replaces => &[
            "replace+|supersede+|override+|overridden|supplant+|replacement|successor|substitute",
            "take+|took|taken over",
            "take+|took|taken|in ~1 place|precedence|priority of|over",
            "instead of",
            "rather than",
        ],
        Cue::BuiltIn => &[
            "built-in|builtin|native|stock|default|standard|original|official|system ~3 tool+",
            "your|AGENT|client|host|system ~1 built-in|builtin|native",
            "the built-in|builtin one|ones",
        ],
    }
}
