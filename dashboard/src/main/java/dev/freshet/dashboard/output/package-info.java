/**
 * Renders the dashboard's model as a live web page, a static HTML report and TensorBoard event
 * files.
 */
package dev.freshet.dashboard.output;
