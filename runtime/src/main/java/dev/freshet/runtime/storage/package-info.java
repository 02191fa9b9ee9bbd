/** Run directories, and the other locations of a policy's steps and weights. */
package dev.freshet.runtime.storage;
