/**
 * Applies control commands: training modes, config overrides and saved model versions. Internal
 * API.
 */
package dev.freshet.learning.control;
