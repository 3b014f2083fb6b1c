# The settings that each choice had when it was first released. A new choice gets an entry here;
# an entry never changes, or its runs would no longer be found.
method:
  castor: [linear, window, min_length, iterations, merge, standardise, l1, threshold, steps, hidden,
    l2]
  cci: [alpha, test, regressor, ties, max_conditioning, earlier_waves, bootstraps, merged_check, wave_arrowheads,
    max_dsep_size]
  cdnod: [test, alpha, max_conditioning, max_rows]
  cim: [alpha, test, regressor, ties, max_conditioning, earlier_waves, bootstraps, merged_check, reference_compatible]
  complete: []
  dynotears: [l1, threshold, standardise, steps]
  fantom: [regime_search, mechanism, noise, acyclicity, refine, window, min_regime_length, iterations,
    merge, max_regimes, hidden, bins, bound, steps, batch_size, learning_rate, temperature, sparsity,
    rounds, round_steps, rho, alpha, sparsity_warmup, max_rows, threshold, restarts, bootstraps]
  fantom_paper: [regime_search, mechanism, noise, acyclicity, refine, window, min_regime_length, iterations,
    merge, max_regimes, hidden, bins, bound, steps, batch_size, learning_rate, temperature, sparsity,
    rounds, round_steps, rho, alpha, sparsity_warmup, max_rows, threshold, restarts, bootstraps]
  fantom_paper_eeg: [regime_search, mechanism, noise, acyclicity, refine, window, min_regime_length,
    iterations, merge, max_regimes, hidden, bins, bound, steps, batch_size, learning_rate, temperature,
    sparsity, rounds, round_steps, rho, alpha, sparsity_warmup, max_rows, threshold, restarts, bootstraps]
  fantom_paper_gauss: [regime_search, mechanism, noise, acyclicity, refine, window, min_regime_length,
    iterations, merge, max_regimes, hidden, bins, bound, steps, batch_size, learning_rate, temperature,
    sparsity, rounds, round_steps, rho, alpha, sparsity_warmup, max_rows, threshold, restarts, bootstraps]
  fantom_paper_non_gaussian: [regime_search, mechanism, noise, acyclicity, refine, window, min_regime_length,
    iterations, merge, max_regimes, hidden, bins, bound, steps, batch_size, learning_rate, temperature,
    sparsity, rounds, round_steps, rho, alpha, sparsity_warmup, max_rows, threshold, restarts, bootstraps]
  fantom_paper_spline: [regime_search, mechanism, noise, acyclicity, refine, window, min_regime_length,
    iterations, merge, max_regimes, hidden, bins, bound, steps, batch_size, learning_rate, temperature,
    sparsity, rounds, round_steps, rho, alpha, sparsity_warmup, max_rows, threshold, restarts, bootstraps]
  fantom_paper_windtunnel: [regime_search, mechanism, noise, acyclicity, refine, window, min_regime_length,
    iterations, merge, max_regimes, hidden, bins, bound, steps, batch_size, learning_rate, temperature,
    sparsity, rounds, round_steps, rho, alpha, sparsity_warmup, max_rows, threshold, restarts, bootstraps]
  fci: [alpha, test, regressor, ties, max_conditioning, earlier_waves, bootstraps, merged_check, wave_arrowheads,
    max_dsep_size]
  hmm: [max_regimes, stickiness, iterations]
  kcp: [penalty, gamma, min_length, max_rows]
  pc: [alpha, test, regressor, ties, max_conditioning, earlier_waves, bootstraps, merged_check, wave_arrowheads]
  pcmci_plus: [test, alpha, max_conditioning]
  rfci: [alpha, test, regressor, ties, max_conditioning, earlier_waves, bootstraps, merged_check,
    wave_arrowheads]
  rhino: [regime_search, mechanism, noise, acyclicity, refine, window, min_regime_length, iterations,
    merge, max_regimes, hidden, bins, bound, steps, batch_size, learning_rate, temperature, sparsity,
    rounds, round_steps, rho, alpha, sparsity_warmup, max_rows, threshold, restarts, bootstraps]
  rpcmci: [test, max_transitions, iterations, restarts, pc_alpha, alpha, max_memory_gb]
  varlingam: [threshold]
dataset:
  edf: [resample_hz, low_hz, high_hz, filter_order, zero_phase, path, columns, exclude, labels, start_s,
    stop_s, join, drop_dependent, max_lag]
  file: [path, columns, exclude, time_column, id_column, label_column, truth, gap_factor, day_first,
    decimal, encoding, sheet]
  framingham: [path, columns, exclude, decimal, encoding, sheet]
  mixture: [n_subjects, n_variables, n_waves, neighbours, min_switches, max_switches, max_hidden,
    max_selection, cycles, sampler]
  panel: [path, columns, exclude, decimal, encoding, sheet, id_column, wave_column, wave_order, waves,
    truth, truth_complete]
  skab: [run, path, url, sha256, cache_dir, start_row, stop_row]
  stard: [path, columns, exclude, decimal, encoding, sheet, weeks]
  synthetic: [n_nodes, max_lag, n_regimes, regime_order, regime_lengths, length_range, changed_variables,
    mechanism, noise, activation, inst_graph, lag_graph, inst_degree, lag_degree, standardise]
  tusz: [resample_hz, low_hz, high_hz, filter_order, zero_phase, path, patient, recording, seizure,
    duration_s, allow_missing, max_lag]
  windtunnel: [path, url, md5, cache_dir, experiment, flags, max_lag]
  windtunnel_sim: [regime_length, export, max_lag]
shared: [seed, max_lag, n_regimes, known_regimes, forbid, require, instantaneous, time_limit, objective,
  check_only, model, figures, force]
