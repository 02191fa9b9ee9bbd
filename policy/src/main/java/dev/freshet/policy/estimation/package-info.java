/** Off-policy estimators of a policy's mean reward, and their confidence intervals. */
package dev.freshet.policy.estimation;
