/** Which pods may go, ending them, and telling of it. Not API. */
@NullMarked
package io.davit.eviction.internal.kill;

import org.jspecify.annotations.NullMarked;
