"""KernelIndex's 13 manifest kinds. Each class is the `spec` of the kind that it is named for."""

from kistore.model.fields import Model
from kistore.model.kinds.implementation import ImplementationRevision, SoftwareProject
from kistore.model.kinds.method import BenchmarkProtocol, ExecutionEnvironment
from kistore.model.kinds.run import BenchmarkRun
from kistore.model.kinds.serving import (
    ModelRevision,
    ServingConfiguration,
    ServingRun,
    ServingStackRevision,
    ServingWorkload,
)
from kistore.model.kinds.workload import OperationSpec, WorkloadCase, WorkloadSuite

KINDS: dict[str, type[Model]] = {
    spec.__name__: spec
    for spec in (
        BenchmarkRun,
        BenchmarkProtocol,
        ExecutionEnvironment,
        OperationSpec,
        WorkloadCase,
        WorkloadSuite,
        ImplementationRevision,
        SoftwareProject,
        ServingRun,
        ServingConfiguration,
        ServingStackRevision,
        ServingWorkload,
        ModelRevision,
    )
}
RUN_KINDS = ("BenchmarkRun", "ServingRun")
