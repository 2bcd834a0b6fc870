// The usual reasons for an empty panel. A test reads them to learn which runtime fills a panel.

export const GMP_ONLY = "gmp-runtime only";
export const GO_ONLY = "Go only";
export const PER_P = "No per-P series: see the agent's series budget";
export const NEEDS_EBPF = "Needs eBPF";
export const EBPF_OR_BUDGET = "Needs eBPF, and room in the agent's series budget";
export const NO_LATENCY = "No wait was measured: go by Runnable goroutines per P";
