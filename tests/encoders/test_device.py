import sys

import pytest

from marklearn.encoders import device


def test_choosing_a_device_on_a_mac_needs_no_torch(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setitem(sys.modules, "torch", None)
    assert device.pick_device("auto") == "cpu"
    with pytest.raises(ImportError):
        device.torch_device("auto")


def test_host_with_a_gpu_and_no_torch_uses_its_cpu(monkeypatch):
    monkeypatch.setattr(device, "_may_have_gpu", lambda: True)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert device.pick_device("auto") == "cpu"
