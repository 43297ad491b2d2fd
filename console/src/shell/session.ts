import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Api } from '../api/api.ts';
import type { Status } from '../api/types.ts';
import { type Params, type Route, toHref } from './route.ts';

// Three contexts, so that each second's status draws only the parts that show it.
export const ApiContext = createContext<Api>(undefined as never);
export const RouteContext = createContext<Route>(undefined as never);

/** The last answers, the oldest first. */
export const StatusContext = createContext<readonly Status[]>([]);

export const useApi = (): Api => useContext(ApiContext);

export const useParams = (): Params => useContext(RouteContext).params;

interface Links {
  /** Another page, in the same database. */
  to(page: string, params?: Params): string;
  /** This page, with some of its parameters changed. */
  here(params: Params): string;
}

export function useLinks(): Links {
  const route = useContext(RouteContext);
  return {
    to: (page, params) => toHref({ page, params: { db: route.params.db, ...params } }),
    here: (params) => toHref({ page: route.page, params: { ...route.params, ...params } }),
  };
}
