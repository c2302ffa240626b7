"""Closed word classes, which never select an ATOMIC event and are never substituted in a hint."""

PRONOUNS = frozenset(
    """i me my mine myself you your yours yourself he him his himself she her hers herself
    we us our ours ourselves they them their theirs themselves personx persony personz""".split()
)

AUXILIARIES = frozenset(
    """am is are was were be been being have has had having do does did doing done
    can could will would shall should may might must cannot""".split()
)

FUNCTION_WORDS = (
    PRONOUNS
    | AUXILIARIES
    | frozenset(
        """a an the this that these those it its itself some any each every all both either
        neither no not none nor other others another such own same much many more most few less
        one who whom whose which what when where why how whether there here
        and or but so yet if because although though while until unless since as than then
        about above across after against along among around at away back before behind below
        beside between by down during for from in inside into near of off on onto out outside
        over through to toward towards under up upon with within without
        very too also just only even still again ever never always now once really quite
        person people someone something somewhere everyone everything anyone anything nothing
        somebody everybody nobody""".split()
    )
)
