/** Checks that this machine's Java, native libraries and devices can run the learner. */
package dev.freshet.learning.diagnostics;
