/**
 * Observes a running job: its progress, health warnings, dashboard and report. Internal to Freshet.
 */
package dev.freshet.runtime.monitor;
