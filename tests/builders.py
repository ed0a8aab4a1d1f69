"""Manifests for tests. Their digests come from `rfc8785` and `hashlib`, never from kistore."""

import hashlib
import io
import json

import rfc8785


def hashed(value):
    return "sha256:" + hashlib.sha256(rfc8785.dumps(value)).hexdigest()


def digest(manifest):
    return hashed({key: manifest[key] for key in ("apiVersion", "kind", "spec")})


def blob_digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def manifest(kind, name, spec, **metadata):
    return {
        "apiVersion": "kernelindex.dev/v1alpha1",
        "kind": kind,
        "metadata": {"name": name, **metadata},
        "spec": spec,
    }


def project(name, **metadata):
    return manifest("SoftwareProject", name, {"name": name}, **metadata)


def lines(*manifests):
    return "".join(json.dumps(each) + "\n" for each in manifests).encode()


def stream(*manifests):
    """For `Store.add`."""
    return io.BytesIO(lines(*manifests))


class Bench:
    """One operation, workload, protocol and environment: a comparison group, and runs made in it."""

    def __init__(self, family="softmax", rows=1024, gpu="NVIDIA H100", dtype="bf16", statistic="median"):
        self.statistic = statistic
        tensor = {"tensor": {"shape": ["rows"], "dtype": dtype}}
        self.operation = manifest(
            "OperationSpec",
            family,
            {
                "family": family,
                "axes": {"rows": {"role": "variable", "type": "integer"}},
                "inputs": [{"name": "x", **tensor}],
                "outputs": [{"name": "y", **tensor}],
                "semantics": {"mutation": "none", "determinism": "deterministic"},
            },
        )
        self.workload = manifest(
            "WorkloadCase",
            f"{family}-{rows}",
            {
                "operationSpecDigest": digest(self.operation),
                "axes": {"rows": rows},
                "tensors": {"x": {"shape": [rows], "dtype": dtype}},
                "correctness": {"comparator": "elementwise_close", "maxAbsoluteError": 0.01},
            },
        )
        self.protocol = manifest(
            "BenchmarkProtocol",
            "events",
            {"harness": {"name": "loop"}, "measurement": {"timer": "cuda_events", "primaryStatistic": statistic}},
        )
        self.environment = manifest(
            "ExecutionEnvironment",
            gpu.lower().replace(" ", "-"),
            {"hardware": {"vendor": "nvidia", "product": gpu, "architecture": "sm_90"}, "software": {}},
        )
        self.implementations = {}

    def implementation(self, label, *, source=False, **metadata):
        spec = {
            "projectRevision": {"version": label},
            "operation": {"specDigest": digest(self.operation)},
            "callable": {"language": "cuda"},
            "support": {"hardwareArchitectures": [], "dtypes": []},
            "licensing": {},
            **({"source": {"contentDigest": blob_digest(label.encode())}} if source else {}),
        }
        return self.implementations.setdefault(label, manifest("ImplementationRevision", label, spec, **metadata))

    def run(self, label, ns=None, *, interval=None, raw=False, at="2026-08-01T12:00:00Z", name=None, **more):
        """A passed run of `ns` nanoseconds. `more` adds or replaces fields of its spec."""
        spec = {
            "implementationDigest": digest(self.implementation(label)),
            "workloadDigest": digest(self.workload),
            "protocolDigest": digest(self.protocol),
            "environmentDigest": digest(self.environment),
            "status": "passed",
            "observedAt": at,
        }
        if ns is not None:
            latency = {self.statistic: ns, **({"confidence95": list(interval)} if interval else {})}
            spec["timing"] = {"primaryStatistic": self.statistic, "latencyNs": latency}
        if raw:
            spec["evidence"] = {"logs": {"uri": "urn:log", "digest": blob_digest(b"log")}}
        return manifest("BenchmarkRun", name or f"run-{label}", {**spec, **more})

    def links(self):
        """All that the runs made so far link to."""
        return [self.operation, self.workload, self.protocol, self.environment, *self.implementations.values()]

    def key(self, metric=None):
        return hashed(
            {
                "v": 1,
                "operation": digest(self.operation),
                "workload": digest(self.workload),
                "protocol": digest(self.protocol),
                "environment": digest(self.environment),
                "correctness": hashed({"correctness": self.workload["spec"]["correctness"]}),
                "metric": metric or f"latency:{self.statistic}:ns",
            }
        )
