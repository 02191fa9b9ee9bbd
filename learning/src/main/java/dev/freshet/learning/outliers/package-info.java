/** Detects, limits and reports outliers in rewards and observations. Internal API. */
package dev.freshet.learning.outliers;
