"""The note on a thread that waits for the GPU, perhaps on behalf of one that launches kernels."""

import pytest

from support.traces import drawn_events, open_events


def warns(picture, report):
    with open_events(drawn_events(picture, 100_000)) as trace:
        notes = trace.aggregate([report]).notes
    return any(note.code == "unrecorded_waits" and "future" in note.message for note in notes)


DOUBTFUL = {
    "the launching thread is silent": """
        calls  1  a.............b.....
        calls  2  ..SSSSSSSSSS........
        stream 1  .aaaaaaaaaa....bbbbb
    """,
    "the helper copies the result": """
        calls  1  a.............b.....
        calls  2  .mSSSSSSSSSS........
        stream 1  .aaaaaaaaam....bbbbb
    """,
    "the launching thread is a step ahead": """
        calls  1  ab............c.....
        calls  2  ..SSSSSSSSSS........
        stream 1  .aaaaaaaaaabbbbbbccc
    """,
}
CLEAR = {
    "the launching thread waits itself": """
        calls  1  a.SSSSSSSSSSS.b.....
        calls  2  ..SSSSSSSSSS........
        stream 1  .aaaaaaaaaa....bbbbb
    """,
    "the launching thread goes on": """
        calls  1  a..c...d..e...b.....
        calls  2  ..SSSSSSSSSS........
        stream 1  .aaaaaaaaaacde.bbbbb
    """,
    "nothing is launched afterwards": """
        calls  1  ab..................
        calls  2  ..SSSSSSSSSSSSSSSSSS
        stream 1  .aaaaaaaaaabbbbbbbbb
    """,
    "the wait is short": """
        calls  1  a.............b.....
        calls  2  ...........S........
        stream 1  .aaaaaaaaaa....bbbbb
    """,
    "each thread launches its own kernels": """
        calls  1  a.............b.....
        calls  2  .cSSSSSSSSSS........
        stream 1  .aaaa..........bbbbb
        stream 2  ..ccccccccc.........
    """,
    "the two take long turns": """
        calls  1  a.c.d.e.............b.f.g.h.
        calls  2  .......S.S.S.SSSSS..........
        stream 1  .a.c.d.eeeeeeeeee....b.f.g.h
    """,
}


@pytest.mark.parametrize("report", ["critical_path", "what_if"])
@pytest.mark.parametrize("case", DOUBTFUL | CLEAR)
def test_only_a_wait_that_may_hold_up_a_launch_gets_a_note(case, report):
    picture = (DOUBTFUL | CLEAR)[case]
    assert warns(picture, report) == (case in DOUBTFUL)
