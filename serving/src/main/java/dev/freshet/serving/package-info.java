/** The client of the inference server. Depends on the client module and gRPC, but not on DJL. */
package dev.freshet.serving;
