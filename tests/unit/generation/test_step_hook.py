"""Cancellation and preemption of decoding."""

from unittest.mock import Mock

import pytest

from hinting.generation.step_hook import use_step_hook

QUESTION = ("Ana missed the bus.", 1, 6)


def test_step_hook_stops_decoding_and_leaves_the_model_usable(served_models):
    model, hook = served_models["glucose"], Mock(side_effect=[None, InterruptedError])
    expected = model.infer(*QUESTION, top=2)
    with pytest.raises(InterruptedError), use_step_hook(hook):
        model.infer(*QUESTION, top=2)
    assert model.infer(*QUESTION, top=2) == expected
    assert hook.call_count == 2


@pytest.mark.parametrize(("outer_beams", "inner_beams"), [(3, 1), (1, 3), (3, 2)])
def test_step_hook_may_decode_with_the_same_model(served_models, outer_beams, inner_beams):
    model, inner_question = served_models["glucose"], ("Tom baked a cake.", 1, 2)
    inner_results = []

    def decode_inner_question():
        if len(inner_results) < 3:
            with use_step_hook(lambda: None):
                inner_results.append(model.infer(*inner_question, beams=inner_beams))

    with use_step_hook(decode_inner_question):
        outer_answers = model.infer(*QUESTION, beams=outer_beams)
    assert outer_answers == model.infer(*QUESTION, beams=outer_beams)
    assert inner_results == [model.infer(*inner_question, beams=inner_beams)] * 3
