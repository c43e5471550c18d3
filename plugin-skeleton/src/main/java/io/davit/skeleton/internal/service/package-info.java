/** Not API. */
@NullMarked
package io.davit.skeleton.internal.service;

import org.jspecify.annotations.NullMarked;
