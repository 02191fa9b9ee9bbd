/** The replay buffer, its batch readers and the update rate limiter. Does not depend on DJL. */
package dev.freshet.learning.replay;
