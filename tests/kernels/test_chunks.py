import threading

import pytest
import torch
from torch import nn

from focuskit import open_model
from focuskit.kernels.chunks import in_parts
from focuskit_pointcloud.data.demo import Demo


@pytest.fixture(autouse=True)
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    with torch.no_grad():
        yield
    torch.set_num_threads(before)


def reentrant():
    module = nn.Linear(1, 1).eval()
    module.reentrant = True
    return module


def run(module, count=7):
    def work(part):
        return list(range(count))[part], torch.get_num_threads(), torch.is_grad_enabled()

    rows, threads, grads = zip(*in_parts(work, torch.zeros(count, 2000, 3), module), strict=True)
    assert [row for part in rows for row in part] == list(range(count)) and all(rows)
    return set(threads), set(grads)


@pytest.mark.parametrize("count", [2, 3, 7, 20])
def test_parts_run_on_one_thread_each_and_leave_the_setting_alone(count):
    assert run(reentrant(), count) == ({1}, {False})
    seen = []
    (fresh := threading.Thread(target=lambda: seen.append(torch.get_num_threads()))).start()
    fresh.join()
    assert seen == [3] == [torch.get_num_threads()]


def test_other_modules_training_hooks_and_gradients_stay_in_the_calling_thread():
    hooked = reentrant()
    hooked.register_forward_hook(lambda *_: None)
    for module in (None, nn.Linear(1, 1).eval(), reentrant().train(), hooked):
        assert run(module) == ({3}, {False})
    with torch.enable_grad():
        assert run(reentrant()) == ({3}, {True})


def test_an_error_in_a_part_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_parts(lambda part: 1 / part.start, torch.zeros(6, 10, 3), reentrant())


def test_a_module_says_how_many_elements_it_takes_at_once():
    module = nn.Linear(1, 1)
    assert len(in_parts(lambda part: part, torch.zeros(8, 1024, 3), module)) == 2
    module.elements_at_once = 2048
    assert len(in_parts(lambda part: part, torch.zeros(8, 1024, 3), module)) == 4


def test_threads_do_not_change_a_result():
    data, refocuser = Demo(), open_model("default", "cpu").refocuser()
    clouds = data.corrupt(data.split("test")[:7], "add_local", 2).elements
    shared = refocuser(clouds)
    torch.set_num_threads(1)
    alone = refocuser(clouds)
    assert shared.logits.allclose(alone.logits, atol=1e-4) and shared.kept.equal(alone.kept)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_default_model_runs_in_inference_mode_and_in_double_precision(dtype):
    model, clouds = open_model("default", "cpu"), Demo().split("test").elements[:3, :256]
    expected = model.refocuser()(clouds).plain_logits.softmax(dim=1)
    model.network.module.to(dtype)
    with torch.inference_mode():
        found = model.refocuser()(clouds.to(dtype)).plain_logits.float().softmax(dim=1)
    assert found.allclose(expected, atol=1e-3)
