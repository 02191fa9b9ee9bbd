/** Small utilities that several modules share. */
package dev.freshet.schemas.util;
