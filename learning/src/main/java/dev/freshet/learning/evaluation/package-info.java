/** The learner's record of evaluations, which run outside it and enter as commands. */
package dev.freshet.learning.evaluation;
