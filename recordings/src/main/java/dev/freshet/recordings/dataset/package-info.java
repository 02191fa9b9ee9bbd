/**
 * Datasets in other tools' formats. A format implements {@link
 * dev.freshet.recordings.dataset.Dataset} and is listed in {@link
 * dev.freshet.recordings.dataset.Datasets}. This package selects and resizes observation parts,
 * infers spaces, supplies absent fields, validates values and builds chunks for every format.
 */
package dev.freshet.recordings.dataset;
