# Two serving runs in one group, where higher is better. The figures are made up.
apiVersion: kernelindex.dev/v1alpha1
kind: ModelRevision
metadata: {name: example-8b, title: Example 8B}
spec:
  model: Example 8B
  tokenizer: {name: example-bpe}
  parameterCount: 8000000000
---
apiVersion: kernelindex.dev/v1alpha1
kind: ServingStackRevision
metadata: {name: example-server}
spec:
  project: {name: Example server}
  revision: {version: '1.0'}
---
apiVersion: kernelindex.dev/v1alpha1
kind: ServingConfiguration
metadata:
  name: example-server-bf16
  labels: {role: baseline}
spec:
  stackDigest: sha256:21b959fa2cf1cc13dd729c5e752347615ee7796c770ea29ec62fc7aaad5a17d1
  dtype: bf16
  limits: {maxBatchSize: 256}
---
apiVersion: kernelindex.dev/v1alpha1
kind: ServingConfiguration
metadata: {name: example-server-fp8}
spec:
  stackDigest: sha256:21b959fa2cf1cc13dd729c5e752347615ee7796c770ea29ec62fc7aaad5a17d1
  dtype: fp8
  limits: {maxBatchSize: 256}
---
apiVersion: kernelindex.dev/v1alpha1
kind: ServingWorkload
metadata: {name: offline-batch, title: '10,000 requests, offline'}
spec: {streaming: false, loadGeneration: offline, requestCount: 10000}
---
apiVersion: kernelindex.dev/v1alpha1
kind: ServingRun
metadata: {name: serving-bf16, title: 'Example server, bf16 (made-up figures)'}
spec:
  modelDigest: sha256:0eaba3d3d5726d5410496a003b97ccd3891b927863daafcadfebcb5ba5e444d7
  configurationDigest: sha256:f46b9696f8da65177ae8d9f94366451c610f50fd54f743171b8bf1b831b6e394
  workloadDigest: sha256:e36911c00b5e917332e24901b84b0748caeaa40b98271816565704a3f40a8d0e
  topology: {acceleratorVendor: nvidia, acceleratorModel: NVIDIA H100, acceleratorsPerNode: 1, nodeCount: 1}
  harness: {name: example_load, version: '1'}
  qualityPolicy: unchecked
  status: valid
  measurements:
    - {metric: throughput, unit: tokens_s, statistic: mean, value: 7400}
  observedAt: '2026-12-10T09:00:00Z'
---
apiVersion: kernelindex.dev/v1alpha1
kind: ServingRun
metadata: {name: serving-fp8, title: 'Example server, fp8 (made-up figures)'}
spec:
  modelDigest: sha256:0eaba3d3d5726d5410496a003b97ccd3891b927863daafcadfebcb5ba5e444d7
  configurationDigest: sha256:674f30c4a0fb54ca3bfec5e8156b534e1eaf87dfbb6102f9e1d5ef03e3dcab57
  workloadDigest: sha256:e36911c00b5e917332e24901b84b0748caeaa40b98271816565704a3f40a8d0e
  topology: {acceleratorVendor: nvidia, acceleratorModel: NVIDIA H100, acceleratorsPerNode: 1, nodeCount: 1}
  harness: {name: example_load, version: '1'}
  qualityPolicy: unchecked
  status: valid
  measurements:
    - {metric: throughput, unit: tokens_s, statistic: mean, value: 11200}
  observedAt: '2026-12-10T09:00:00Z'
