/** The explanation of each table heading and row label. The page lists those that it uses. */
const TERMS = {
  State: "Whether the run is learning, paused, stalled, finished or killed.",
  Seed: "The config's seed, which decides the initial weights, the batches and the built-in actors' episodes.",
  Seeds: "The number of finished runs with this setting, over which the statistics are computed.",
  Started: "When the learner first started, in this browser's time zone.",
  "Mean return":
    "A return is the sum of an episode's rewards. This is the mean of the last 10 training episodes or, once a finished run has met its target, the mean that met it.",
  "Training return": "The mean return of a run's last 10 training episodes, which include exploration.",
  "Evaluation return": "The mean return of the policy's last greedy evaluation, without exploration.",
  Range: "The lowest and the highest value among the seeds.",
  Target: "The config's stop.mean_return, and whether the run has met it.",
  Episodes: "The number of training episodes that have ended.",
  Steps: "Environment steps received, without duplicates and demonstrations. It is env_steps in summary.json.",
  Updates: "The number of times that the learner has changed the weights.",
  Replay: "The steps in the replay buffer, from which batches are sampled, and its capacity.",
  Time: "The wall time since the run was last started or resumed, with start-up. It is seconds in summary.json.",
  "Learner time": "The learner's uptime over all starts of the run. The charts' time axis shows it.",
  Device: "The CPU or GPU on which the learner computes.",
  Bottleneck: "The part that limited the run's speed: the learner, the actors or staleness.",
  Received: "All steps that reached the learner: the sum of admitted, stale, duplicate and invalid steps.",
  Admitted: "Steps that were stored for learning.",
  Stale: "Steps that were dropped because their lag exceeded staleness.max_lag.",
  Duplicate: "Steps that arrived again, as after a retry, and were dropped.",
  Invalid: "Steps that failed validation. The dead letters give the reasons.",
  Demonstrations: "Admitted steps from recordings of an expert.",
  Expired: "Admitted steps that were later removed for exceeding staleness.max_age.",
  Overflowed: "Admitted steps that a full queue dropped before they were used.",
  Missing: "Steps that an actor numbered, and that have not arrived.",
  "Undecodable records": "Kafka records that are not in Freshet's format.",
  "Unknown policy": "Kafka records for a policy that this job does not train.",
  "Lost records": "Records that left the Kafka log before they were read.",
  Actor: "A process or thread that runs the policy in an environment, and sends its steps to the learner.",
  Status:
    "An actor is stopped after 5 s without steps, not counting pauses, and behind while its lag exceeds staleness.max_lag.",
  "Steps/s": "The actor's steps per second, over the last few seconds.",
  Lag: "The number of versions by which an actor's weights are older than the learner's. Each update makes a version.",
  Idle: "The time since the actor's last steps.",
  Record: "The topic, partition and offset of a dead letter, which is a record that the job rejected.",
  Reason: "Why the job rejected the record.",
  "Stable version": "The version that serves most traffic in a canary rollout.",
  Candidate: "The version that is on trial against the stable one.",
  "Stable mean": "The stable version's mean outcome in this trial, and its sample count.",
  "Candidate mean": "The candidate's mean outcome in this trial, and its sample count.",
  Promoted: "Candidates that beat the stable version, and replaced it.",
  Rejected: "Candidates that were worse than the stable version.",
  Inconclusive: "Trials that ended without a significant difference.",
  Rollbacks: "The times that the learner was reset to the stable version.",
  "Join: decisions": "Decisions that the reward join has received.",
  "Join: pending": "Decisions whose reward window is still open.",
  "Join: joined": "Decisions that closed with a reward.",
  "Join: defaulted": "Decisions that closed without a reward, and took the default.",
  "Join: repeated": "Decisions whose ID had already been received.",
  "Join: overdue": "Decisions that arrived after their window had closed.",
  "Join: rewards": "Rewards that the join has received.",
  "Join: waiting": "Rewards that are held until their decision arrives or closes.",
  "Join: matched": "Rewards that were added to a decision.",
  "Join: surplus": "Rewards that are copies or, if only a decision's first counts, not the first.",
  "Join: late": "Rewards that arrived after their decision's window.",
  "Join: orphaned": "Rewards whose decision never arrived.",
  "Join: refused": "Records that are neither a decision nor a reward.",
};

/** The title and the explanation of each known series of losses and metrics, in display order. */
const METRICS = {
  "episode/length": ["Episode length", "The mean number of steps in the last 100 episodes."],
  "info/is_success": [
    "Success rate",
    "The fraction of the last 100 episodes that ended with is_success in their info.",
  ],
  "loss/q": ["Loss: q", "The temporal-difference error of the Q-values. It need not fall while the return rises."],
  "loss/actor": ["Loss: actor", "The policy's loss. It falls as the critic values the policy's actions more highly."],
  "loss/critic": ["Loss: critic", "The error of the critic's Q-values against their targets."],
  "loss/total": ["Loss: total", "The weighted sum of the policy, value and entropy terms."],
  "loss/validation": ["Loss: validation", "The loss on held-out episodes. A rise means overfitting."],
  "learner/policy_loss": ["Policy loss", "The policy's term of the loss. Its level does not measure performance."],
  "learner/value_loss": ["Value loss", "The mean squared error of the value function."],
  "learner/entropy": [
    "Entropy",
    "The policy's randomness, in nats. An early fall means that exploration has collapsed.",
  ],
  "learner/approx_kl": [
    "Approximate KL",
    "The divergence from the policy that acted. Above about 0.05, lower the learning rate or set target_kl.",
  ],
  "learner/clip_fraction": [
    "Clip fraction",
    "The fraction of steps whose probability ratio is outside the clip range.",
  ],
  "learner/clip_range": ["Clip range", "The current value of clip, after its schedule."],
  "learner/epochs": ["Epochs", "The passes over each rollout, which target_kl can reduce."],
  "learner/explained_variance": [
    "Explained variance",
    "How well the value function predicts returns: 1 is perfect, and 0 or less is no better than a constant.",
  ],
  "learner/drift": [
    "Drift",
    "The mean absolute difference between the acting policy's log-probabilities and the learner's.",
  ],
  "learner/q_value": [
    "Q-value",
    "The mean predicted value of sampled actions. Growth past any possible return means divergence.",
  ],
  "learner/temperature": ["Temperature", "The learned entropy coefficient. A higher value means more exploration."],
  "learner/discrete_temperature": [
    "Discrete temperature",
    "The entropy coefficient of the discrete part of an action.",
  ],
  "learner/value_error": ["Value error", "The mean squared error of the predicted outcome of a game."],
};

/** Returns the title and the explanation of series `name`, or undefined if it is not a loss or a metric. */
function describeMetric(name) {
  const [, prefix, key] = name.match(/^(loss|learner|info)\/(.*)/s) ?? [];
  if (Object.hasOwn(METRICS, name)) return METRICS[name];
  if (prefix === "loss") return [`Loss: ${key}`, `The loss that optimizer “${key}” minimizes.`];
  if (prefix === "info") return [`Info: ${key}`, "The mean of this value at the end of the last 100 episodes."];
  if (key?.endsWith("gradient_norm")) {
    const optimizer = key.slice(0, -"_gradient_norm".length);
    return [
      optimizer ? `Gradient norm: ${optimizer}` : "Gradient norm",
      "The L2 norm of the gradient, before max_grad_norm clips it. Spikes indicate unstable updates.",
    ];
  }
  return prefix && [`Metric: ${key}`, "A metric that the algorithm reports."];
}

/** Returns the terms and explanations of the labels within `root`. */
function createGlossaryEntries(root) {
  const used = new Set([...root.querySelectorAll("abbr")].map((element) => element.textContent));
  return Object.entries(TERMS)
    .filter(([term]) => used.has(term))
    .map(([term, text]) => createElement("div", {}, createElement("dt", {}, term), createElement("dd", {}, text)));
}

/** Returns a label that shows its explanation on hover. */
function createTerm(label) {
  return Object.hasOwn(TERMS, label) ? createElement("abbr", { title: TERMS[label] }, label) : label;
}
