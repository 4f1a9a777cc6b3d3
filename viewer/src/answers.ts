// The shapes of what src/server answers. tests/test_viewer_server.py holds real answers against them.

/** JSON has no NaN or Inf, so those are text. */
export type Real = number | string;

export interface Place {
  stage: string;
  call: number;
  rank: number;
  side: string;
  field: string;
  process?: string;
  repeat?: number;
}

export interface Mark {
  place: Place;
  title: string;
  verdict: string;
}

export type Spans = { text: string; tone?: string; place?: Place }[];
export type Part = "answer" | "statement" | "rest" | "coverage";
export type Block = { part: Part; text: Spans } & (
  | { kind: "line" | "cut" }
  | { kind: "command"; label: Spans }
  | { kind: "table"; has_headings: boolean; is_left: boolean[]; rows: Spans[][] }
);

/** A report, as its command writes it. */
export interface Report {
  blocks: Block[];
  first: Place | null;
  left_out: number;
}

export interface Failure {
  failure: string;
}

export interface Excerpt {
  side: string;
  where: string;
  path: string;
  line: number;
  remark: string;
  lines: [number, string][];
  debug?: string;
}

export interface Cell {
  index: number[];
  reference?: string;
  run: string;
  error?: string;
  noise?: string;
}

export interface Layer {
  name: string;
  is_error: boolean;
  ends: string[];
  codes: string;
}

export interface Plane {
  rows: number;
  columns: number;
  layers: Layer[];
  flags: string;
}

export interface Slice {
  is_paired: boolean;
  shape: number[];
  origin: number[];
  names: string[];
  axes: number[];
  window: [first: number, count: number][];
  cell: Cell;
  plane?: Plane;
  line?: [reference: Real | null, run: Real | null, isBad: boolean, error: Real, excess: Real][];
}

export interface Rules {
  path: string;
  file: string;
  text: string;
  status: string;
}

export type Step = "previous_call" | "next_call" | "previous_finding" | "next_finding";

export interface Answers {
  state: {
    reference: string;
    run: string;
    traces?: string[];
    settings?: Rules | Failure;
    activity?: string;
    progress?: number;
    error?: string;
    version?: number;
    is_outdated?: boolean;
    condition?: string;
  };
  summary: {
    first_field: Place | null;
    ranks: number[];
    is_joined: boolean;
    failures: Report;
    verdict?: string;
    is_isolated?: boolean;
    report?: Report;
  };
  origins: Report;
  about: { texts: string[] };
  profile: { ranks: number[]; report: Report; speed_ups?: Report | Failure };
  timeline: {
    from: number;
    to: number;
    axis: string[];
    stages: { path: string; colour: number }[];
    left_out: number;
    lanes: {
      name: string;
      spans: [begin: number, end: number, stage: number, words: string, hasFailed: boolean][];
    }[];
  };
  grid: { rows: { stage: string; fields: Mark[] }[]; left_out: number };
  /** The numbers are shares of the field's scale. */
  growth: {
    points: (Mark & { error: number | string; limit?: number })[];
    calls: number;
    step: number;
    passing?: string;
  };
  depth: { svg: string; places: Place[] };
  lineage: {
    nodes: (Mark & { label: string; level: number; is_non_finite: boolean })[];
    links: [number, number][];
    left_out: number;
  };
  field: Mark & {
    position?: string;
    piece?: { place: Place; index: number[] };
    told: Report;
    sources: Excerpt[];
    around: Partial<Record<Step, Place | null>>;
    sides: { reference?: Record<string, string>; run: Record<string, string> };
    commands: string[];
  };
  slice: Slice | { texts: { reference?: string; run: string } };
  cell: Cell;
  cells: {
    words: string;
    left_out: number;
    cells: Cell[];
    decades: [exponent: number, counts: [passing: number, bad: number]][];
    layers: boolean[][];
  };
}
