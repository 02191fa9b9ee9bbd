/** Reads NumPy's {@code .npz} archives, in D4RL's and imitation's layouts. It never unpickles. */
package dev.freshet.recordings.numpy;
