/** Not API. */
@NullMarked
package io.davit.core.internal.grpc;

import org.jspecify.annotations.NullMarked;
