/** Besides 0, and 2 for bad input. */
export const TROUBLE = 1;
export const NOT_FOUND = 3;
export const NO_ANSWER = 4;
export const SOFTWARE_FAULT = 70;
