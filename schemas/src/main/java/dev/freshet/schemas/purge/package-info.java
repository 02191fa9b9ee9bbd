/** The rules that select steps for removal, and the provenance that they match. */
package dev.freshet.schemas.purge;
