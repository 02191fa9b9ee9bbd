/** Stores snapshots in Flink's keyed state, and orders side effects relative to checkpoints. */
package dev.freshet.jobs.checkpoint;
