/** A field of the API, as the commands and the forms spell it. */
export const spell = (name: string): string => name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
