/** Episode returns, intervention rates and the validation loss. Internal API. */
package dev.freshet.learning.stats;
