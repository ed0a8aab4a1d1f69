# Ten kernel runs in three comparison groups, with all that they link to.
# The figures are made up to show ties, a baseline and an exclusion. They measure nothing.
apiVersion: kernelindex.dev/v1alpha1
kind: OperationSpec
metadata: {name: rmsnorm, title: 'RMSNorm, width 8192'}
spec:
  family: rmsnorm
  axes:
    rows: {role: variable, type: integer}
    width: {role: constant, type: integer, value: 8192}
  inputs:
    - name: x
      tensor:
        shape: [rows, width]
        dtype: bf16
    - name: gain
      tensor:
        shape: [width]
        dtype: bf16
  outputs:
    - name: y
      tensor:
        shape: [rows, width]
        dtype: bf16
  semantics: {expression: y = gain * x / sqrt(mean(x^2) + 1e-6), mutation: none, determinism: deterministic}
---
apiVersion: kernelindex.dev/v1alpha1
kind: WorkloadCase
metadata: {name: rmsnorm-2048, title: 'RMSNorm, 2048 × 8192, bf16'}
spec:
  operationSpecDigest: sha256:48de943c8e3ff61903ace7760528915ce2b69722915df915670ccd71c7dc44f9
  axes: {rows: 2048, width: 8192}
  tensors:
    x:
      shape: [2048, 8192]
      dtype: bf16
    gain:
      shape: [8192]
      dtype: bf16
  correctness: {comparator: elementwise_close, maxAbsoluteError: 0.02}
---
apiVersion: kernelindex.dev/v1alpha1
kind: WorkloadCase
metadata: {name: rmsnorm-16, title: 'RMSNorm, 16 × 8192, bf16'}
spec:
  operationSpecDigest: sha256:48de943c8e3ff61903ace7760528915ce2b69722915df915670ccd71c7dc44f9
  axes: {rows: 16, width: 8192}
  tensors:
    x:
      shape: [16, 8192]
      dtype: bf16
    gain:
      shape: [8192]
      dtype: bf16
  correctness: {comparator: elementwise_close, maxAbsoluteError: 0.02}
---
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkProtocol
metadata: {name: cuda-events-median, title: 'CUDA events, median of 200'}
spec:
  harness: {name: example timing loop}
  measurement: {timer: cuda_events, warmupIterations: 25, samples: 200, primaryStatistic: median}
---
apiVersion: kernelindex.dev/v1alpha1
kind: ExecutionEnvironment
metadata: {name: h100, title: NVIDIA H100}
spec:
  hardware: {vendor: nvidia, product: NVIDIA H100, architecture: sm_90}
  software: {cudaToolkit: '12.8'}
---
apiVersion: kernelindex.dev/v1alpha1
kind: ExecutionEnvironment
metadata: {name: a100, title: NVIDIA A100}
spec:
  hardware: {vendor: nvidia, product: NVIDIA A100, architecture: sm_80}
  software: {cudaToolkit: '12.8'}
---
apiVersion: kernelindex.dev/v1alpha1
kind: ImplementationRevision
metadata:
  name: rmsnorm-eager
  title: Eager
  labels: {role: baseline}
spec:
  projectRevision: {version: eager-1}
  operation: {specDigest: sha256:48de943c8e3ff61903ace7760528915ce2b69722915df915670ccd71c7dc44f9}
  callable: {language: python}
  support:
    hardwareArchitectures: [sm_80, sm_90]
    dtypes: [bf16]
  licensing: {}
---
apiVersion: kernelindex.dev/v1alpha1
kind: ImplementationRevision
metadata: {name: rmsnorm-compiled, title: Compiled}
spec:
  projectRevision: {version: compiled-1}
  operation: {specDigest: sha256:48de943c8e3ff61903ace7760528915ce2b69722915df915670ccd71c7dc44f9}
  callable: {language: python}
  support:
    hardwareArchitectures: [sm_80, sm_90]
    dtypes: [bf16]
  licensing: {}
---
apiVersion: kernelindex.dev/v1alpha1
kind: ImplementationRevision
metadata: {name: rmsnorm-triton, title: Triton}
spec:
  projectRevision: {repository: https://example.invalid/kernels, version: triton-1}
  operation: {specDigest: sha256:48de943c8e3ff61903ace7760528915ce2b69722915df915670ccd71c7dc44f9}
  callable: {language: triton}
  support:
    hardwareArchitectures: [sm_80, sm_90]
    dtypes: [bf16]
  licensing: {}
---
apiVersion: kernelindex.dev/v1alpha1
kind: ImplementationRevision
metadata: {name: rmsnorm-cuda, title: 'CUDA, vectorised'}
spec:
  projectRevision: {repository: https://example.invalid/kernels, version: cuda-1}
  operation: {specDigest: sha256:48de943c8e3ff61903ace7760528915ce2b69722915df915670ccd71c7dc44f9}
  callable: {language: cuda}
  support:
    hardwareArchitectures: [sm_80, sm_90]
    dtypes: [bf16]
  licensing: {}
---
apiVersion: kernelindex.dev/v1alpha1
kind: ImplementationRevision
metadata: {name: rmsnorm-half, title: 'CUDA, bf16 sums'}
spec:
  projectRevision: {repository: https://example.invalid/kernels, version: half-1}
  operation: {specDigest: sha256:48de943c8e3ff61903ace7760528915ce2b69722915df915670ccd71c7dc44f9}
  callable: {language: cuda}
  support:
    hardwareArchitectures: [sm_80, sm_90]
    dtypes: [bf16]
  licensing: {}
---
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata: {name: rmsnorm-2048-eager, title: Eager on 2048 rows (made-up figures)}
spec:
  implementationDigest: sha256:16415a0bd72638bc78ef676686ab513e3c68fc77e0c86a28e0a8feb8746e96ed
  workloadDigest: sha256:aa13ecffd495e6026b2755c2b8ffd0aaef89f2798d67d03f9051f4aa1a3f29e8
  protocolDigest: sha256:987c399f49989ce4797995c34dd91f524381c1be2ead18a36277be467ff43e9d
  environmentDigest: sha256:be9d3c7a37f3acd83153f6be4e269f170b62af1c642eaa83ff9de97dba81390e
  status: passed
  timing:
    primaryStatistic: median
    samples: 200
    latencyNs:
      median: 142000
      confidence95: [140580, 143420]
  observedAt: '2026-12-01T09:00:00Z'
---
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata: {name: rmsnorm-2048-compiled, title: Compiled on 2048 rows (made-up figures)}
spec:
  implementationDigest: sha256:ef6f447f2180b7439655134973f654603b8f90684142388d71286cf03f1c35da
  workloadDigest: sha256:aa13ecffd495e6026b2755c2b8ffd0aaef89f2798d67d03f9051f4aa1a3f29e8
  protocolDigest: sha256:987c399f49989ce4797995c34dd91f524381c1be2ead18a36277be467ff43e9d
  environmentDigest: sha256:be9d3c7a37f3acd83153f6be4e269f170b62af1c642eaa83ff9de97dba81390e
  status: passed
  timing:
    primaryStatistic: median
    samples: 200
    latencyNs:
      median: 41300
      confidence95: [40887, 41713]
  observedAt: '2026-12-02T09:00:00Z'
---
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata: {name: rmsnorm-2048-triton, title: Triton on 2048 rows (made-up figures)}
spec:
  implementationDigest: sha256:7c0df819798df9dd9f6fd4ab7775dd6993bb8c5f33c1724259c23c9c52915409
  workloadDigest: sha256:aa13ecffd495e6026b2755c2b8ffd0aaef89f2798d67d03f9051f4aa1a3f29e8
  protocolDigest: sha256:987c399f49989ce4797995c34dd91f524381c1be2ead18a36277be467ff43e9d
  environmentDigest: sha256:be9d3c7a37f3acd83153f6be4e269f170b62af1c642eaa83ff9de97dba81390e
  status: passed
  timing:
    primaryStatistic: median
    samples: 200
    latencyNs:
      median: 27900
      confidence95: [27621, 28179]
  evidence:
    logs: {uri: https://example.invalid/logs/rmsnorm-2048-triton, digest: 
        sha256:5e5d342b2c5d4c25ffdb6ab8f796ddec5fef9fe053ea4b67256a842780e4e776}
  observedAt: '2026-12-08T09:00:00Z'
---
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata: {name: rmsnorm-2048-cuda, title: 'CUDA, vectorised on 2048 rows (made-up figures)'}
spec:
  implementationDigest: sha256:8809a0d8f51a8ba825565920ee015309fe514e7e8c55a96edacd31e922afbc93
  workloadDigest: sha256:aa13ecffd495e6026b2755c2b8ffd0aaef89f2798d67d03f9051f4aa1a3f29e8
  protocolDigest: sha256:987c399f49989ce4797995c34dd91f524381c1be2ead18a36277be467ff43e9d
  environmentDigest: sha256:be9d3c7a37f3acd83153f6be4e269f170b62af1c642eaa83ff9de97dba81390e
  status: passed
  timing:
    primaryStatistic: median
    samples: 200
    latencyNs:
      median: 27600
      confidence95: [27324, 27876]
  evidence:
    logs: {uri: https://example.invalid/logs/rmsnorm-2048-cuda, digest: 
        sha256:066473a04f3422fa6e0e8cb9392c6730eb3ff9b91f19d4d30655bfc85f3d8fdd}
  observedAt: '2026-12-15T09:00:00Z'
---
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata: {name: rmsnorm-2048-half, title: 'CUDA, bf16 sums on 2048 rows (made-up figures)'}
spec:
  implementationDigest: sha256:526690ccdd77fbdb9d13a082260a5e24567a1fb2d12738120e332c9cd77c5198
  workloadDigest: sha256:aa13ecffd495e6026b2755c2b8ffd0aaef89f2798d67d03f9051f4aa1a3f29e8
  protocolDigest: sha256:987c399f49989ce4797995c34dd91f524381c1be2ead18a36277be467ff43e9d
  environmentDigest: sha256:be9d3c7a37f3acd83153f6be4e269f170b62af1c642eaa83ff9de97dba81390e
  status: incorrect_numerical
  timing:
    primaryStatistic: median
    samples: 200
    latencyNs:
      median: 24100
      confidence95: [23859, 24341]
  observedAt: '2026-12-16T09:00:00Z'
---
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata: {name: rmsnorm-16-eager, title: Eager on 16 rows (made-up figures)}
spec:
  implementationDigest: sha256:16415a0bd72638bc78ef676686ab513e3c68fc77e0c86a28e0a8feb8746e96ed
  workloadDigest: sha256:62bbb6e8cb2b4b943e9fb7cdb12633357c4b49a2cf6d4c419b407186846ee119
  protocolDigest: sha256:987c399f49989ce4797995c34dd91f524381c1be2ead18a36277be467ff43e9d
  environmentDigest: sha256:be9d3c7a37f3acd83153f6be4e269f170b62af1c642eaa83ff9de97dba81390e
  status: passed
  timing:
    primaryStatistic: median
    samples: 200
    latencyNs:
      median: 31500
      confidence95: [31185, 31815]
  observedAt: '2026-12-01T09:00:00Z'
---
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata: {name: rmsnorm-16-triton, title: Triton on 16 rows (made-up figures)}
spec:
  implementationDigest: sha256:7c0df819798df9dd9f6fd4ab7775dd6993bb8c5f33c1724259c23c9c52915409
  workloadDigest: sha256:62bbb6e8cb2b4b943e9fb7cdb12633357c4b49a2cf6d4c419b407186846ee119
  protocolDigest: sha256:987c399f49989ce4797995c34dd91f524381c1be2ead18a36277be467ff43e9d
  environmentDigest: sha256:be9d3c7a37f3acd83153f6be4e269f170b62af1c642eaa83ff9de97dba81390e
  status: passed
  timing:
    primaryStatistic: median
    samples: 200
    latencyNs:
      median: 5820
      confidence95: [5762, 5878]
  evidence:
    logs: {uri: https://example.invalid/logs/rmsnorm-16-triton, digest: 
        sha256:c25c19d3c3ebd5dcbbf6ab3a10435d52d75e60924477807f5f560c3a81333597}
  observedAt: '2026-12-08T09:00:00Z'
---
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata: {name: rmsnorm-16-cuda, title: 'CUDA, vectorised on 16 rows (made-up figures)'}
spec:
  implementationDigest: sha256:8809a0d8f51a8ba825565920ee015309fe514e7e8c55a96edacd31e922afbc93
  workloadDigest: sha256:62bbb6e8cb2b4b943e9fb7cdb12633357c4b49a2cf6d4c419b407186846ee119
  protocolDigest: sha256:987c399f49989ce4797995c34dd91f524381c1be2ead18a36277be467ff43e9d
  environmentDigest: sha256:be9d3c7a37f3acd83153f6be4e269f170b62af1c642eaa83ff9de97dba81390e
  status: passed
  timing:
    primaryStatistic: median
    samples: 200
    latencyNs:
      median: 3410
      confidence95: [3376, 3444]
  evidence:
    logs: {uri: https://example.invalid/logs/rmsnorm-16-cuda, digest: 
        sha256:7751f54e9aa5dd3858761de27c20a985ef304ed55e1762d7b39cc052bbaf13ad}
  observedAt: '2026-12-15T09:00:00Z'
---
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata: {name: rmsnorm-2048-eager-a100, title: Eager on 2048 rows (made-up figures)}
spec:
  implementationDigest: sha256:16415a0bd72638bc78ef676686ab513e3c68fc77e0c86a28e0a8feb8746e96ed
  workloadDigest: sha256:aa13ecffd495e6026b2755c2b8ffd0aaef89f2798d67d03f9051f4aa1a3f29e8
  protocolDigest: sha256:987c399f49989ce4797995c34dd91f524381c1be2ead18a36277be467ff43e9d
  environmentDigest: sha256:a7bcfef092137e33fb1f6dae50b866361dd749ee8eb8f66b717b9b3bf79fc5c0
  status: passed
  timing:
    primaryStatistic: median
    samples: 200
    latencyNs:
      median: 255000
      confidence95: [252450, 257550]
  observedAt: '2026-12-01T09:00:00Z'
---
apiVersion: kernelindex.dev/v1alpha1
kind: BenchmarkRun
metadata: {name: rmsnorm-2048-triton-a100, title: Triton on 2048 rows (made-up figures)}
spec:
  implementationDigest: sha256:7c0df819798df9dd9f6fd4ab7775dd6993bb8c5f33c1724259c23c9c52915409
  workloadDigest: sha256:aa13ecffd495e6026b2755c2b8ffd0aaef89f2798d67d03f9051f4aa1a3f29e8
  protocolDigest: sha256:987c399f49989ce4797995c34dd91f524381c1be2ead18a36277be467ff43e9d
  environmentDigest: sha256:a7bcfef092137e33fb1f6dae50b866361dd749ee8eb8f66b717b9b3bf79fc5c0
  status: passed
  timing:
    primaryStatistic: median
    samples: 200
    latencyNs:
      median: 49800
      confidence95: [49302, 50298]
  evidence:
    logs: {uri: https://example.invalid/logs/rmsnorm-2048-triton-a100, digest: 
        sha256:ecd503138c41baf5b2fe8d25c0f15bb5731dba82088e1de60707c60fe819a16a}
  observedAt: '2026-12-08T09:00:00Z'
