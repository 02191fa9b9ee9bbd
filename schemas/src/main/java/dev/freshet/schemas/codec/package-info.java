/** Avro encoding of Freshet's records, compatible with the schemas of earlier releases. */
package dev.freshet.schemas.codec;
