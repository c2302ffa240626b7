from hinting.runner.resources import ResourceAllocator


def test_allocator_distributes_model_stages_evenly_over_gpus(monkeypatch):
    monkeypatch.delenv("HINTING_DEVICE", raising=False)
    stages = ("train@a", "predict@b", "report", "train@c", "align_heuristic")
    allocator = ResourceAllocator({*stages, "train@d"} - {"report"}, None, 2, False)
    allocator.set_gpus(["cuda:0", "cuda:1"])
    devices = [allocator.acquire_resources(stage).get("HINTING_DEVICE") for stage in stages]
    assert (allocator.jobs, devices) == (4, ["cuda:0", "cuda:1", None, "cuda:0", "cuda:1"])

    assert (allocator.can_start("train@d"), allocator.can_start("aggregate")) == (False, True)
    allocator.release_resources("predict@b")
    assert allocator.acquire_resources("train@d") == {"HINTING_DEVICE": "cuda:1"}
