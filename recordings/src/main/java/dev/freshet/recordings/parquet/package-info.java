/** Parquet: column-wise access to a file, datasets with one step per row, and their export. */
package dev.freshet.recordings.parquet;
