"""Having a language model label documents. Nothing else in marklearn talks to one."""
