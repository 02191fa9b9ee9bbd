/** Import of recording files into the transitions topic, and export of topics to files. */
package dev.freshet.recordings.transfer;
