// The shapes of what src/server answers.

/** JSON has no NaN or Inf, so those are text. */
export type Real = number | string;

export interface Place {
  stage: string;
  call: number;
  rank: number;
  side: string;
  field: string;
}

export interface Judged extends Place {
  selector: string;
  verdict: string;
  lines?: string[];
}

/** Both numbers are shares of the field's scale. */
export interface Mark extends Judged {
  error: Real;
  limit: Real;
}

export interface Cell {
  index: number[];
  reference?: string;
  run: string;
  error?: string;
}

export interface Plane {
  rows: number;
  columns: number;
  reference: string;
  run: string;
  error: string;
  flags: string;
  value_range: [number, number] | null;
  error_range: [number, number] | null;
}

export interface Answers {
  state: {
    reference: string;
    run: string;
    traces?: string[];
    status: "opening" | "comparing" | "done" | "failed";
    progress?: number;
    error?: string;
    version: number | null;
    settings?: { path: string; text: string; is_saved: boolean };
  };
  summary: {
    calls: number;
    whole: boolean;
    last_number: number;
    first: Place | null;
    findings: Judged[];
    finding_count?: number;
    failures: string[];
    verdict?: string;
    report?: string;
    depth_plot?: string;
  };
  grid: {
    rows: { stage: string; side: string }[];
    columns: string[];
    cells: (Mark & { row: number; column: number })[];
    is_cut: boolean;
  };
  growth: { points: Mark[] };
  field: Judged & {
    sides: { reference?: Record<string, string>; run: Record<string, string> };
    debug: string;
    shell?: string;
  };
  slice: {
    is_paired: boolean;
    shape: number[];
    origin: number[];
    names: string[];
    axes: number[];
    window: [first: number, count: number][];
    cell: Cell;
    plane?: Plane;
    line?: [reference: Real | null, run: Real | null, isBad: boolean][];
  };
  cell: Cell;
  cells: {
    bad: number;
    matching: number;
    cells: Cell[];
    decades: [exponent: number, counts: [passing: number, bad: number]][];
    layers: boolean[][];
  };
  lineage: {
    nodes: (Mark & { level: number; non_finite: number })[];
    links: [number, number][];
    is_cut: boolean;
  };
  origins: {
    origins: (Judged & { kind: string; message: string; survives: boolean; trail: Judged[] })[];
    notes: string[];
  };
  profile: {
    stages: {
      stage: string;
      kind: string | null;
      calls: number;
      inclusive_s: number;
      exclusive_s: number;
      enqueue_s: number | null;
      share: number;
    }[];
    changes?: {
      stage: string;
      call_s: number | null;
      other_call_s: number | null;
      speed_up: number | null;
      change: string;
    }[];
    notes: string[];
  };
  timeline: {
    from: number;
    to: number;
    stages: string[];
    is_cut: boolean;
    lanes: {
      name: string;
      spans: [begin: number, end: number, stage: number, call: number, calls: number][];
    }[];
  };
}
