# What the first release offered. A star marks a keyword-only argument. Entries are only ever added.
names:
  fantom_cli.api:discover: [frame, method, max_lag, columns*, exclude*, time_column*, id_column*, label_column*,
    wave_column*, wave_order*, waves*, hardware*, progress*]
  fantom_cli.api:label: [fitted, frame]
  fantom_cli.core.errors:FantomError: null
  fantom_cli.core.errors:InputError: null
  fantom_cli.core.errors:FitError: null
  fantom_cli.core.errors:NotConverged: null
  fantom_cli.core.errors:TimedOut: null
  fantom_cli.core.errors:require_positive: [settings]
  fantom_cli.core.errors:require_between: [settings, low, high]
  fantom_cli.core.graph:Kind: null
  fantom_cli.core.graph:Kind.NONE: null
  fantom_cli.core.graph:Kind.DIRECTED: null
  fantom_cli.core.graph:Kind.UNDIRECTED: null
  fantom_cli.core.graph:Kind.BIDIRECTED: null
  fantom_cli.core.graph:Kind.CONFLICT: null
  fantom_cli.core.graph:Kind.PARTIAL: null
  fantom_cli.core.graph:Mark: null
  fantom_cli.core.graph:Mark.NONE: null
  fantom_cli.core.graph:Mark.CIRCLE: null
  fantom_cli.core.graph:Mark.ARROW: null
  fantom_cli.core.graph:Mark.TAIL: null
  fantom_cli.core.graph:RegimeGraphs: [kinds, scores, threshold, summary, stability]
  fantom_cli.core.graph:AncestralGraph: [panel_names, waves, marks, scores, resampled_marks, merged_marks]
  fantom_cli.core.graph:reachable: [adjacency]
  fantom_cli.core.graph:leads_to: [adjacency, source, target]
  fantom_cli.core.graph:is_acyclic: [adjacency]
  fantom_cli.core.graph:strongest_acyclic: [scores, wanted]
  fantom_cli.core.method:Task: [max_lag, n_regimes, partition, knowledge, seed, device, monitor]
  fantom_cli.core.method:Fit: [graph, score_meaning, labels, probability, tables, metrics, model]
  fantom_cli.core.method:Method: [settings, fit, takes, honours]
  fantom_cli.core.series:Series: [values, names, time, breaks, recording, source_rows]
  fantom_cli.core.series:Series.n_rows: null
  fantom_cli.core.series:Series.n_variables: null
  fantom_cli.core.series:Series.select: [self, names]
  fantom_cli.core.series:Series.standardised: [self]
  fantom_cli.core.series:Series.usable_rows: [self, max_lag, partition]
  fantom_cli.core.series:Series.windows: [self, rows, max_lag]
  fantom_cli.core.dataset:TrueEdge: [regime, cause, effect, lag]
  fantom_cli.core.dataset:Truth: [edges, regimes, complete]
  fantom_cli.core.dataset:Dataset: [data, truth, description, notes, warnings]
  fantom_cli.core.dataset:Source: [settings, load]
  fantom_cli.core.result:Result: [variables, edges, scores, regimes, segments, metrics, run, tables,
    model, dataset]
  fantom_cli.core.result:Result.series: null
  fantom_cli.core.result:Result.warnings: null
  fantom_cli.core.result:Result.has_waves: null
  fantom_cli.core.result:Result.frames: [self]
  fantom_cli.core.result:Result.plot: [self]
  fantom_cli.core.result:Result.save: [self, folder, figures]
  fantom_cli.core.result:Result.to_networkx: [self, regime]
  fantom_cli.core.result:Result.with_threshold: [self, threshold]
  fantom_cli.core.result:Result.label: [self, frame]
  fantom_cli.core.monitor:Monitor: [time_limit]
  fantom_cli.core.monitor:Monitor.progress: [self, stage, done, total]
  fantom_cli.core.monitor:Monitor.warn: [self, message]
  fantom_cli.core.monitor:Monitor.record: [self, curve, value]
  fantom_cli.core.monitor:Monitor.checkpoint_due: [self]
  fantom_cli.core.monitor:Monitor.save_checkpoint: [self, name, state]
  fantom_cli.core.monitor:Monitor.load_checkpoint: [self, name]
  fantom_cli.core.knowledge:EdgeRule: [cause, effect, lag]
  fantom_cli.core.knowledge:EdgeRule.pairs: [self, names]
  fantom_cli.core.knowledge:Constraints: [allowed, required, required_at_some_lag]
  fantom_cli.core.knowledge:Knowledge: [forbid, require, instantaneous]
  fantom_cli.core.knowledge:Knowledge.constraints: [self, names, max_lag]
  fantom_cli.core.panel:Panel: [values, names, waves]
  fantom_cli.methods.regime_rows:rows_by_regime: [series, task, history]
  fantom_cli.methods.cim.oracle:Mixture: [n_vertices, components, mixing]
  fantom_cli.methods.cim.oracle:Mixture.fused: [self]
  fantom_cli.methods.cim.oracle:Mixture.copy_of: [self, vertex, component]
  fantom_cli.methods.cim.oracle:Mixture.copies: [self, vertices]
  fantom_cli.methods.cim.oracle:Mixture.graph: [self]
  fantom_cli.methods.cim.oracle:Oracle: [mixture, observed, selection]
  fantom_cli.methods.cim.oracle:Oracle.compute: [self, x, y, sets]
  fantom_cli:discover: [frame, method, max_lag, columns*, exclude*, time_column*, id_column*, label_column*,
    wave_column*, wave_order*, waves*, hardware*, progress*]
  fantom_cli:load_result: [folder]
  fantom_cli.data.frame:dataset_from_frame: [frame, columns*, exclude*, time_column*, id_column*, label_column*,
    day_first*, gap_factor*]
  fantom_cli.runs.command:find_run: [overrides]
  fantom_cli.cli:main: [arguments]
  fantom_cli.cli:import_runs: [arguments]
files: [config.yaml, dataset/edf.yaml, dataset/file.yaml, dataset/framingham.yaml, dataset/mixture.yaml,
  dataset/panel.yaml, dataset/stard.yaml, dataset/synthetic.yaml, dataset/tusz.yaml, dataset/windtunnel.yaml,
  dataset/windtunnel_sim.yaml, experiment/cim_figure6.yaml, experiment/cim_figure7.yaml, experiment/figure14.yaml,
  experiment/table1.yaml, experiment/table10.yaml, experiment/table11.yaml, experiment/table12.yaml,
  experiment/table13.yaml, experiment/table14.yaml, experiment/table15.yaml, experiment/table16.yaml,
  experiment/table17.yaml, experiment/table18.yaml, experiment/table19.yaml, experiment/table2.yaml,
  experiment/table20.yaml, experiment/table3.yaml, experiment/table4.yaml, experiment/table5.yaml, experiment/table6.yaml,
  experiment/table7.yaml, experiment/table8.yaml, experiment/table9.yaml, hardware/auto.yaml, hardware/cpu.yaml,
  hardware/gpu.yaml, hardware/slurm.yaml, hydra/sweeper/grids.yaml, method/castor.yaml, method/cci.yaml,
  method/cdnod.yaml, method/cim.yaml, method/dynotears.yaml, method/fantom.yaml, method/fantom_paper.yaml,
  method/fantom_paper_eeg.yaml, method/fantom_paper_gauss.yaml, method/fantom_paper_non_gaussian.yaml,
  method/fantom_paper_spline.yaml, method/fantom_paper_windtunnel.yaml, method/fci.yaml, method/kcp.yaml,
  method/pc.yaml, method/pcmci_plus.yaml, method/rfci.yaml, method/rhino.yaml, method/rpcmci.yaml, tracking/mlflow.yaml,
  tracking/none.yaml]
shared:
  seed: 0
  max_lag: ${oc.select:dataset.max_lag,1}
  n_regimes: null
  known_regimes: false
  forbid: []
  require: []
  instantaneous: true
  time_limit: null
  objective: heldout_loglik
  check_only: false
  model: null
  figures: false
  force: false
groups:
  hardware/auto.yaml: [hardware]
  hardware/cpu.yaml: [hardware]
  hardware/gpu.yaml: [hardware]
  hardware/slurm.yaml: [hardware, hydra]
  tracking/mlflow.yaml: [enabled, uri, experiment]
  tracking/none.yaml: [enabled]
choices:
  method:
    castor:
      module: fantom_cli.methods.baselines.castor
      settings: {linear: true, window: null, min_length: null, iterations: 10, merge: true, standardise: auto,
        l1: null, threshold: null, steps: null, hidden: null, l2: null}
    cci:
      module: fantom_cli.methods.cim.cci
      settings: {alpha: 0.01, test: gcm, regressor: spline, ties: average, max_conditioning: null, earlier_waves: false,
        bootstraps: 0, merged_check: true, wave_arrowheads: true, max_dsep_size: 2}
    cdnod:
      module: fantom_cli.methods.baselines.cdnod
      settings: {test: fisherz, alpha: 0.01, max_conditioning: 3, max_rows: null}
    cim:
      module: fantom_cli.methods.cim.cim
      settings: {alpha: 0.01, test: gcm, regressor: spline, ties: average, max_conditioning: null, earlier_waves: false,
        bootstraps: 0, merged_check: true, reference_compatible: false}
    dynotears:
      module: fantom_cli.methods.baselines.dynotears
      settings: {l1: 0.05, threshold: 0.1, standardise: auto, steps: 1000}
    fantom:
      module: fantom_cli.methods.fantom.default
      settings: {regime_search: evidence, mechanism: per_variable, noise: spline, acyclicity: ramp,
        refine: true, window: null, min_regime_length: null, iterations: 3, merge: true, max_regimes: 12,
        hidden: 16, bins: null, bound: null, steps: 400, batch_size: 128, learning_rate: 0.015, temperature: 1.0,
        sparsity: 10.0, rounds: 2, round_steps: 3000, rho: null, alpha: 0.0, sparsity_warmup: 0.0, max_rows: 3000,
        threshold: 0.5, restarts: 0, bootstraps: 0}
    fantom_paper:
      module: fantom_cli.methods.fantom.paper
      settings: {regime_search: time_prior, mechanism: shared, noise: conditional_spline, acyclicity: lagrangian,
        refine: false, window: null, min_regime_length: null, iterations: 3, merge: true, max_regimes: 12,
        hidden: 32, bins: null, bound: null, steps: 400, batch_size: 256, learning_rate: 0.005, temperature: 0.25,
        sparsity: 50.0, rounds: 3, round_steps: 3000, rho: null, alpha: 0.0, sparsity_warmup: 0.5, max_rows: 3000,
        threshold: 0.5, restarts: 0, bootstraps: 0}
    fantom_paper_eeg:
      module: fantom_cli.methods.fantom.paper
      settings: {regime_search: time_prior, mechanism: shared, noise: conditional_spline, acyclicity: lagrangian,
        refine: false, window: 3000, min_regime_length: null, iterations: 3, merge: true, max_regimes: 12,
        hidden: 32, bins: null, bound: null, steps: 400, batch_size: 256, learning_rate: 0.005, temperature: 0.25,
        sparsity: 50.0, rounds: 3, round_steps: 3000, rho: null, alpha: 0.0, sparsity_warmup: 0.5, max_rows: 3000,
        threshold: 0.5, restarts: 0, bootstraps: 0}
    fantom_paper_gauss:
      module: fantom_cli.methods.fantom.paper
      settings: {regime_search: time_prior, mechanism: shared, noise: gaussian, acyclicity: lagrangian,
        refine: false, window: null, min_regime_length: null, iterations: 3, merge: true, max_regimes: 12,
        hidden: 32, bins: null, bound: null, steps: 400, batch_size: 256, learning_rate: 0.005, temperature: 0.25,
        sparsity: 50.0, rounds: 3, round_steps: 3000, rho: null, alpha: 0.0, sparsity_warmup: 0.5, max_rows: 3000,
        threshold: 0.5, restarts: 0, bootstraps: 0}
    fantom_paper_non_gaussian:
      module: fantom_cli.methods.fantom.paper
      settings: {regime_search: time_prior, mechanism: shared, noise: affine_spline, acyclicity: lagrangian,
        refine: false, window: null, min_regime_length: null, iterations: 3, merge: true, max_regimes: 12,
        hidden: 32, bins: null, bound: null, steps: 400, batch_size: 256, learning_rate: 0.005, temperature: 0.25,
        sparsity: 5.0, rounds: 3, round_steps: 3000, rho: null, alpha: 0.0, sparsity_warmup: 0.5, max_rows: 3000,
        threshold: 0.5, restarts: 0, bootstraps: 0}
    fantom_paper_spline:
      module: fantom_cli.methods.fantom.paper
      settings: {regime_search: time_prior, mechanism: shared, noise: affine_spline, acyclicity: lagrangian,
        refine: false, window: null, min_regime_length: null, iterations: 3, merge: true, max_regimes: 12,
        hidden: 32, bins: null, bound: null, steps: 400, batch_size: 256, learning_rate: 0.005, temperature: 0.25,
        sparsity: 50.0, rounds: 3, round_steps: 3000, rho: null, alpha: 0.0, sparsity_warmup: 0.5, max_rows: 3000,
        threshold: 0.5, restarts: 0, bootstraps: 0}
    fantom_paper_windtunnel:
      module: fantom_cli.methods.fantom.paper
      settings: {regime_search: time_prior, mechanism: shared, noise: conditional_spline, acyclicity: lagrangian,
        refine: false, window: 6000, min_regime_length: null, iterations: 3, merge: true, max_regimes: 12,
        hidden: 32, bins: 8, bound: 5.0, steps: 400, batch_size: 256, learning_rate: 0.005, temperature: 0.25,
        sparsity: 50.0, rounds: 3, round_steps: 3000, rho: null, alpha: 0.0, sparsity_warmup: 0.5, max_rows: 3000,
        threshold: 0.5, restarts: 0, bootstraps: 0}
    fci:
      module: fantom_cli.methods.cim.fci
      settings: {alpha: 0.01, test: gcm, regressor: spline, ties: average, max_conditioning: null, earlier_waves: false,
        bootstraps: 0, merged_check: true, wave_arrowheads: true, max_dsep_size: 2}
    kcp:
      module: fantom_cli.methods.baselines.kcp
      settings: {penalty: null, gamma: null, min_length: 20, max_rows: 10000}
    pc:
      module: fantom_cli.methods.cim.pc
      settings: {alpha: 0.01, test: gcm, regressor: spline, ties: average, max_conditioning: null, earlier_waves: false,
        bootstraps: 0, merged_check: true, wave_arrowheads: true}
    pcmci_plus:
      module: fantom_cli.methods.baselines.pcmci_plus
      settings: {test: parcorr, alpha: 0.01, max_conditioning: null}
    rfci:
      module: fantom_cli.methods.cim.rfci
      settings: {alpha: 0.01, test: gcm, regressor: spline, ties: average, max_conditioning: null, earlier_waves: false,
        bootstraps: 0, merged_check: true, wave_arrowheads: true}
    rhino:
      module: fantom_cli.methods.fantom.rhino
      settings: {regime_search: time_prior, mechanism: shared, noise: lagged_spline, acyclicity: lagrangian,
        refine: false, window: null, min_regime_length: null, iterations: 3, merge: true, max_regimes: 12,
        hidden: 32, bins: null, bound: null, steps: 400, batch_size: 256, learning_rate: 0.005, temperature: 0.25,
        sparsity: 20.0, rounds: 2, round_steps: 3000, rho: null, alpha: 0.0, sparsity_warmup: 0.0, max_rows: 3000,
        threshold: 0.5, restarts: 0, bootstraps: 0}
    rpcmci:
      module: fantom_cli.methods.baselines.rpcmci
      settings: {test: parcorr, max_transitions: 4, iterations: 20, restarts: 10, pc_alpha: 0.2, alpha: 0.01,
        max_memory_gb: 4.0}
  dataset:
    edf:
      module: fantom_cli.data.edf
      settings:
        resample_hz: null
        low_hz: null
        high_hz: null
        filter_order: 6
        zero_phase: true
        path: null
        columns: null
        exclude: []
        labels: auto
        start_s: 0.0
        stop_s: null
        join: false
        drop_dependent: true
        max_lag: 8
    file:
      module: fantom_cli.data.file
      settings:
        path: null
        columns: null
        exclude: []
        time_column: null
        id_column: null
        label_column: null
        truth: null
        gap_factor: 5.0
        day_first: null
        decimal: null
        encoding: utf-8-sig
        sheet: null
    framingham:
      module: fantom_cli.data.framingham
      settings:
        path: null
        columns: null
        exclude: []
        decimal: null
        encoding: utf-8-sig
        sheet: null
    mixture:
      module: fantom_cli.data.mixture
      settings: {n_subjects: 2000, n_variables: 8, n_waves: 3, neighbours: 2.0, min_switches: 5, max_switches: 15,
        max_hidden: 2, max_selection: 2, cycles: 0, sampler: paper}
    panel:
      module: fantom_cli.data.panel_file
      settings:
        path: null
        columns: null
        exclude: []
        decimal: null
        encoding: utf-8-sig
        sheet: null
        id_column: null
        wave_column: null
        wave_order: null
        waves: null
        truth: null
        truth_complete: true
    stard:
      module: fantom_cli.data.stard
      settings:
        path: null
        columns: null
        exclude: []
        decimal: null
        encoding: utf-8-sig
        sheet: null
        weeks: [0, 2, 4]
    synthetic:
      module: fantom_cli.data.synthetic
      settings: {n_nodes: 10, max_lag: 1, n_regimes: null, regime_order: null, regime_lengths: null,
        length_range: null, changed_variables: null, mechanism: paper, noise: null, activation: tanh,
        inst_graph: ba, lag_graph: er, inst_degree: 2, lag_degree: 2, standardise: false}
    tusz:
      module: fantom_cli.data.tusz
      settings: {resample_hz: 250.0, low_hz: 0.5, high_hz: 50.0, filter_order: 6, zero_phase: true,
        path: null, patient: null, recording: null, seizure: 0, duration_s: 100.0, allow_missing: false,
        max_lag: 8}
    windtunnel:
      module: fantom_cli.data.windtunnel
      settings:
        path: null
        url: https://causalchamber.s3.eu-central-1.amazonaws.com/downloadables/wt_walks_v1.zip
        md5: 19bb4e92cbe0b8dff49299b9b509ac36
        cache_dir: null
        experiment: regime_jumps_multi
        flags: [0, 1]
        max_lag: 2
    windtunnel_sim:
      module: fantom_cli.data.windtunnel_sim
      settings: {regime_length: 10000, export: null, max_lag: 2}
