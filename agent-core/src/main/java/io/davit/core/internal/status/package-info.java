/** Not API. */
@NullMarked
package io.davit.core.internal.status;

import org.jspecify.annotations.NullMarked;
