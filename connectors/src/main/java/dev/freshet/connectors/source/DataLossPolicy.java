package dev.freshet.connectors.source;

/** What a source does when a checkpointed offset is no longer in the log. */
public enum DataLossPolicy {
  /** Fail the job without a restart. */
  FAIL,

  /** Resume from the earliest offset. No further records are lost, but some may be read twice. */
  REREAD,

  /** Resume from the earliest offset that cannot have been read before. */
  SKIP
}
