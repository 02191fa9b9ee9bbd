/** Deployment of the learning job on a Flink cluster: the job jar's entry point and its options. */
package dev.freshet.cluster;
