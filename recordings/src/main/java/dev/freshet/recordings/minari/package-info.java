/** Reads Minari datasets in their HDF5 storage format. */
package dev.freshet.recordings.minari;
