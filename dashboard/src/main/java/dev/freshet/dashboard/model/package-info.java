/**
 * The dashboard's state and time series, aggregated from a job's topics. It never writes to Kafka.
 */
package dev.freshet.dashboard.model;
