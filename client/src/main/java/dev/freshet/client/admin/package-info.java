/**
 * Monitoring and control of a running job: progress, status, health checks, commands and dead
 * letters.
 */
package dev.freshet.client.admin;
